"""Passing over the errors that a program prints for item after item, each in new words."""

from collections import Counter
from collections.abc import Mapping

from kbtool.diagnose.model import Kind
from kbtool.diagnose.readers.lines import MOST_REMEMBERED, ZEROED, Line
from kbtool.diagnose.readers.pieces import Span, Window
from kbtool.patterns import pattern

# Errors that start alike are a habit, once this many different ones have been read.
MOST_ALIKE_ERRORS = 20


class Habits:
    """Counts a run's unknown errors by how they start. Reading a new line is slow."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._habitual: set[str] = set()

    def note(self, window: Window, lines: Mapping[Span, Line]) -> None:
        for span, line in lines.items():
            if line.kind is Kind.ERROR and line.is_open_ended and line.key not in self._keys:
                if len(self._keys) >= MOST_REMEMBERED:
                    return
                self._keys.add(line.key)
                self._counts[head := _head(window, span)] += 1
                if head and self._counts[head] >= MOST_ALIKE_ERRORS:
                    self._habitual.add(head)

    def without_habitual(self, window: Window, spans: list[Span], needed: list[int]) -> list[Span]:
        """The lines that are no habit, or that hold one of the needed positions."""
        if not self._habitual:
            return spans
        kept = set(window.lines_at(needed))
        return [s for s in spans if s in kept or _head(window, s) not in self._habitual]


def _head(window: Window, span: Span) -> str:
    shape = window.data[span[0] : span[1]].translate(ZEROED).decode(errors="ignore")
    found = pattern("error_head").search(shape)
    return found[0] if found else ""

"""The lines of one log, read behind the prefixes that this log turns out to use."""

from collections.abc import Iterable, Iterator
from itertools import islice

from kbtool.diagnose.model import Kind
from kbtool.diagnose.readers.lines import MOST_REMEMBERED, Line, LineReader
from kbtool.diagnose.readers.pieces import Span, Window
from kbtool.diagnose.readers.prefixes import Prefixes, shared_head
from kbtool.patterns import pattern
from kbtool.text import normalise

# How many lines of other processes may come between two lines of one.
_MOST_INTERLEAVED = 2000
# Each try reads a line three more times, and a prefix shows itself among the first messages.
_MOST_TRIED = 300


class Page:
    """Reads any line of the current window, and walks up or down from it."""

    window: Window

    def __init__(self, reader: LineReader) -> None:
        self.reader = reader
        self._prefixes = Prefixes()
        # The lines already read, by their bytes.
        self.seen: dict[bytes, Line] = {}
        self._tried: set[str] = set()

    def line(self, span: Span) -> Line:
        raw = self.window.data[span[0] : span[1]]
        return self.seen.get(raw) or self._read(raw, span)

    def is_indented(self, span: Span) -> bool:
        """Whether the line's message is indented, as the inside of a traceback is."""
        raw = self.window.data[span[0] : span[1]]
        word = self.line(span).message.partition(" ")[0].encode(errors="ignore")
        return b"  " + word in raw or b"\t" + word in raw

    def above(self, span: Span, speaker: str | None) -> Iterator[tuple[Span, Line]]:
        """The lines above, nearest first: those of one speaker, or all of them for None."""
        return self._spoken_by(speaker, self.window.above(span[0]))

    def below(self, span: Span, speaker: str | None) -> Iterator[tuple[Span, Line]]:
        return self._spoken_by(speaker, self.window.below(span[1]))

    def _spoken_by(self, speaker: str | None, spans: Iterable[Span]) -> Iterator[tuple[Span, Line]]:
        skipped = 0
        label = (speaker or "").encode()
        for span in spans:
            could_be = self.window.data.find(label, span[0], span[1]) >= 0
            if could_be and (speaker is None or self.line(span).speaker == speaker):
                skipped = 0
                yield span, self.line(span)
            elif (skipped := skipped + 1) > _MOST_INTERLEAVED:
                return

    def _read(self, raw: bytes, span: Span) -> Line:
        text = normalise(raw.decode(errors="ignore"))
        line = self.reader.read(text, self._prefixes.length(text))
        if self._prefixes.learn(self._unknown_prefix(line, span)):
            self.seen.clear()
            line = self.reader.read(text, self._prefixes.length(text))
        if len(self.seen) >= MOST_REMEMBERED:
            self.seen.clear()
        self.seen[raw] = line
        return line

    def _unknown_prefix(self, line: Line, span: Span) -> str:
        """What stands before this line's true message, if that is more than is known."""
        if line.kind in (Kind.HEADER, Kind.FRAME):
            # Python starts these lines itself, so whatever comes first is a prefix.
            found = pattern("traceback_line").search(line.message)
            return line.text[: line.start + found.start()] if found and found.start() else ""
        is_spent = line.key in self._tried or len(self._tried) >= _MOST_TRIED
        if line.is_plain or line.kind is Kind.SOURCE or is_spent:
            return ""
        self._tried.add(line.key)
        # So is a start that a neighbour shares, where the rest then means more.
        neighbours = (
            *islice(self.window.above(span[0]), 2),
            *islice(self.window.below(span[1]), 1),
        )
        for start, end in neighbours:
            other = normalise(self.window.data[start:end].decode(errors="ignore"))
            head = shared_head(line.text, other)
            if len(head) > line.start and _means_more(
                self.reader.read(line.text, len(head) + 1), line
            ):
                return head
        return ""


def _means_more(shorter: Line, line: Line) -> bool:
    """Whether a line says more when its message is taken to start later."""
    if shorter.kind is Kind.SOURCE or len(shorter.matches) > len(line.matches):
        return True
    return shorter.kind is Kind.CRASH and line.kind is not Kind.CRASH

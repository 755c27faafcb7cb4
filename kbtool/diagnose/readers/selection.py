"""Choosing the lines of a window that are worth reading, and those that count as events."""

from collections import Counter
from collections.abc import Iterable

from kbtool.diagnose.model import Kind
from kbtool.diagnose.readers.habits import Habits
from kbtool.diagnose.readers.lines import MOST_REMEMBERED, ZEROED, Line
from kbtool.diagnose.readers.page import Page
from kbtool.diagnose.readers.pieces import Span
from kbtool.diagnose.readers.prefilter import positions_of
from kbtool.diagnose.readers.tracebacks import closing_line
from kbtool.diagnose.readers.wrapped import rejoined_lines

# A log this short may be a paste, so every line is read, and wrapped lines are rejoined.
PASTE_BYTES = 32 << 10
# Outside error lines, a weak signature (a harmless warning or a mere lead) is no longer looked for
# once it has matched this often, or once this many lines have held its needle.
MOST_WEAK_MATCHES = 200
MOST_WEAK_LINES = 1000

# With a needle in every so many bytes, folding a whole piece costs less than visiting each.
_CROWDED_BYTES = 400
_HEADER = b"traceback (most recent"
# Looking up a member of an enum is slow enough to show in a loop over lines.
_CRASH = Kind.CRASH
_NO_REPORT = (Kind.FRAME, Kind.SOURCE, Kind.OUTPUT)


class Selection:
    """Picks lines from each window of one log."""

    def __init__(self, page: Page) -> None:
        self._page, self._prefilter = page, page.reader.prefilter
        self._plain_shapes: set[bytes] = set()
        # Whether the last piece was crowded with needles, all in lines that said nothing.
        self._is_crowded = False
        self.start_anew()

    def start_anew(self) -> None:
        self._weak_matches: Counter[int] = Counter()
        self._lines_with: Counter[bytes] = Counter()
        self._habits = Habits()

    def every_line(self) -> tuple[dict[Span, Line], set[Span]]:
        """The lines that may be events, in order, and all the lines."""
        window = self._page.window
        spans = window.lines_at(window.every_line())
        lines = self._notable(spans)
        if window.is_last and not window.start and len(window.piece) <= PASTE_BYTES:
            lines = dict(sorted((lines | rejoined_lines(self._page, spans)).items()))
        return lines, set(spans)

    def lines_with(
        self, needles: list[bytes], fact_clues: set[bytes]
    ) -> tuple[dict[Span, Line], set[Span]]:
        """The lines that may be events, in order, and those that may hold a fact."""
        window = self._page.window
        wanted, clues = list(filter(self._is_wanted, needles)), fact_clues.intersection(needles)
        if self._is_crowded and wanted and self._are_in_plain_lines(wanted):
            wanted = []
        if not (wanted or clues):
            return {}, set()
        lowered, length, positions = window.searched.lower(), len(window.piece), []
        of_signatures = []
        for needle in (each for each in wanted if each != _HEADER):
            found = positions_of(needle, lowered, length, window.start)
            self._lines_with[needle] += len(found)
            positions += found
            of_signatures += [] if needle in self._prefilter.clues else found
        facts = [p for c in clues for p in positions_of(c, lowered, length, window.start)]
        spans = window.lines_at(positions)
        if _HEADER in wanted:
            first = self._first_open_header(lowered, spans)
            headers = positions_of(_HEADER, lowered[first:], length - first, window.start + first)
            spans = (
                window.lines_at(positions + headers)
                if len(headers) > 1
                else sorted({*spans, *window.lines_at(headers)})
            )
        lines = self._notable(self._habits.without_habitual(window, spans, of_signatures))
        self._habits.note(window, lines)
        if wanted:
            self._is_crowded = not lines and len(spans) * _CROWDED_BYTES > length
        return lines, set(window.lines_at(facts))

    def _are_in_plain_lines(self, needles: list[bytes]) -> bool:
        """Whether each line of the piece that holds a needle has a shape known to say nothing."""
        if any(map(self._can_be_spent, needles)):
            return False
        shapes = set(self._page.window.searched.translate(ZEROED).splitlines())
        others = b"\n".join(shapes - self._plain_shapes).lower() + b"\n"
        return not any(needle.translate(ZEROED).rstrip(b"\r") in others for needle in needles)

    def _first_open_header(self, lowered: bytes, spans: list[Span]) -> int:
        """Where in the piece the tracebacks start whose headers must be read.

        A header is needed only to find an exception with an unusual name. So none is needed up to
        the last crash, if every header before it is matched by a crash that has been seen before.
        """
        window, seen = self._page.window, self._page.seen
        first = window.start + lowered.find(_HEADER)
        lines = [seen.get(window.data[start:end]) for start, end in spans if start > first]
        if not lines or not all(line and line.kind is _CRASH for line in lines):
            return 0
        last = spans[-1][0] - window.start
        return last if lowered.count(_HEADER, 0, last) == len(lines) else 0

    def is_event(self, span: Span, line: Line) -> bool:
        """Whether an error or a match counts: it is not a frame's source or a spent warning."""
        if line.kind is not Kind.ERROR:
            if all(self._weak_matches[number] >= MOST_WEAK_MATCHES for number, _ in line.matches):
                return False
            self._weak_matches.update(n for n, _ in line.matches if self._is_weak(n))
        page = self._page
        start, end = next(page.window.above(span[0]), span)
        is_source = (
            line.kind is not Kind.FRAME
            and page.window.data.find(b'File "', start, end) >= 0
            and page.line((start, end)).kind is Kind.FRAME
        )
        return not is_source or (line.kind is Kind.ERROR and not page.is_indented(span))

    def _is_weak(self, number: int) -> bool:
        matcher = self._page.reader.index.matcher(number)
        return matcher.strength == "possible" or matcher.role == "warning"

    def _can_be_spent(self, needle: bytes) -> bool:
        """Whether only weak signatures call for this needle, so that its lines are counted."""
        matchers = self._prefilter.matchers_by_needle.get(needle, ())
        return needle not in self._prefilter.clues and all(map(self._is_weak, matchers))

    def _is_wanted(self, needle: bytes) -> bool:
        if needle in self._prefilter.clues:
            return True
        if self._lines_with[needle] >= MOST_WEAK_LINES:
            return not self._can_be_spent(needle)
        matchers = self._prefilter.matchers_by_needle.get(needle, ())
        return any(self._weak_matches[number] < MOST_WEAK_MATCHES for number in matchers)

    def _notable(self, spans: Iterable[Span]) -> dict[Span, Line]:
        """The lines that say something, with the last line of each traceback as a crash."""
        page, plain, data = self._page, self._plain_shapes, self._page.window.data
        lines: dict[Span, Line] = {}
        open_headers: dict[str, Span] = {}
        unclosed: list[Span] = []
        for span in spans:
            raw = data[span[0] : span[1]]
            line = page.seen.get(raw)
            if line is None:
                if (shape := raw.translate(ZEROED)) in plain:
                    continue
                line = page.line(span)
                if line.is_plain and len(plain) < MOST_REMEMBERED:
                    plain.add(shape)
            kind = line.kind
            if kind is _CRASH:
                lines[span] = line
                open_headers.pop(line.speaker, None)
            elif kind is Kind.HEADER and not line.matches:
                if line.speaker in open_headers:
                    unclosed.append(open_headers[line.speaker])
                open_headers[line.speaker] = span
            elif line.matches or kind not in _NO_REPORT:
                lines[span] = line
        closings = [closing_line(page, header) for header in (*unclosed, *open_headers.values())]
        for closing in filter(None, closings):
            line = page.line(closing)
            key = f"{line.key} {line.message.partition(':')[0]}"
            lines[closing] = line._replace(kind=Kind.CRASH, key=key, is_open_ended=True)
        return dict(sorted(lines.items())) if any(closings) else lines

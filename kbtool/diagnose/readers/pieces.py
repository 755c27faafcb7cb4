"""Cutting a stream of bytes into cleaned pieces, and looking at the lines around a place."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from kbtool.diagnose.readers.cleaning import cleaned

# A longer line is read as stretches of this size, around the places that matter.
LONGEST_LINE = 4000
# A piece that ends inside a line is searched this far into the next, so that no word is missed.
_OVERLAP = 256
_LOOK_AHEAD = 64 << 10

_LINE = re.compile(rb"[^\r\n]+")

# Where a line starts and ends in a window's data.
Span = tuple[int, int]


class Window:
    """A piece of a log, with the text on both sides of it. Positions are within `data`."""

    def __init__(self, before: bytes, piece: bytes, after: bytes, offset: int, line: int) -> None:
        self._before, self.piece, self._after = before, piece, after
        self.start, self.end = len(before), len(before) + len(piece)
        # Where `data` begins in the whole log.
        self.offset = offset - self.start
        self.is_last = not after
        self.next_line = line + _count_newlines(piece)
        # A position, and the number of its line.
        self._cursor = self.start, line
        self.searched = piece if piece[-1:] in b"\r\n" else piece + after[:_OVERLAP]

    @cached_property
    def data(self) -> bytes:
        return b"".join((self._before, self.piece, self._after[:_LOOK_AHEAD]))

    def is_beside(self, text: bytes) -> bool:
        """Whether the lines just before or after the piece hold this text."""
        return text in self._before[-LONGEST_LINE:] or text in self._after[:LONGEST_LINE]

    def every_line(self) -> list[int]:
        """A position in each line of the piece, and several in a huge one."""
        return [
            position
            for line in _LINE.finditer(self.data, self.start, self.end)
            for position in range(line.start(), line.end(), LONGEST_LINE // 8)
        ]

    def lines_at(self, positions: list[int]) -> list[Span]:
        """The lines that hold these positions, once each. A carriage return ends a line too."""
        if not positions:
            return []
        data, spans, covered = self.data, [], 0
        find, rfind, has_returns = data.find, data.rfind, b"\r" in data
        for position in sorted(positions):
            if position < covered:
                continue
            low = position - LONGEST_LINE if position > LONGEST_LINE else 0
            high = position + LONGEST_LINE
            start, end = rfind(b"\n", low, position) + 1 or low, find(b"\n", position, high)
            if end < 0:
                end = min(high, len(data))
            if has_returns:
                start = rfind(b"\r", start, position) + 1 or start
                end = found if (found := find(b"\r", position, end)) >= 0 else end
            covered = end
            if end - start >= LONGEST_LINE:
                start, end, covered = self._stretch(position, start, end)
            spans.append((start, end))
        return spans

    def _stretch(self, position: int, start: int, end: int) -> tuple[int, int, int]:
        """The part of a huge line to read, and the position up to which that part is enough."""
        low, high = max(start, position - LONGEST_LINE // 4), position + LONGEST_LINE * 3 // 4
        # Where line ends have been lost, a rank's label still shows where a line began.
        start = max(low, self.data.rfind(b"[rank", low, position + 5))
        if (label := self.data.find(b"[rank", position + 1, min(high, end))) >= 0:
            return start, label, label
        return (start, end, end) if end <= high else (start, high, high - LONGEST_LINE // 4)

    def above(self, position: int) -> Iterator[Span]:
        """The lines above the one that starts here, nearest first. Blank ones count."""
        data = self.data
        while position > 0:
            end = position - (2 if data[max(0, position - 2) : position] == b"\r\n" else 1)
            low = max(0, end - LONGEST_LINE)
            position = max(data.rfind(b"\n", low, end), data.rfind(b"\r", low, end), low - 1) + 1
            yield position, end

    def below(self, position: int) -> Iterator[Span]:
        """The lines below the one that ends here. Blank ones count."""
        data = self.data
        while (start := position + (2 if data[position : position + 2] == b"\r\n" else 1)) < len(
            data
        ):
            found = _LINE.match(data, start, start + LONGEST_LINE)
            position = found.end() if found else start
            yield start, position

    def line_number(self, position: int) -> int:
        """The number that an editor shows for the line at this position."""
        known, number = min(
            self._cursor, (self.end, self.next_line), key=lambda each: abs(each[0] - position)
        )
        number += self.newlines(known, position) - self.newlines(position, known)
        self._cursor = position, number
        return number

    def newlines(self, start: int, end: int) -> int:
        return self.data.count(b"\n", start, end)


def _count_newlines(piece: bytes) -> int:
    """The number of newlines. `replace` is several times as fast as `count`: it uses memchr."""
    return len(piece) - len(piece.replace(b"\n", b""))


def windows(chunks: Iterable[bytes]) -> Iterator[Window]:
    """The log in cleaned pieces. There is at least one, and only the last can be empty."""
    pieces = filter(None, map(cleaned, _cut_at_line_ends(chunks)))
    before, piece, offset, line = b"", next(pieces, b""), 0, 1
    for after in pieces:
        yield (window := Window(before, piece, after, offset, line))
        before, piece, offset, line = piece, after, offset + len(piece), window.next_line
    if not (offset or b"\n" in piece or b"%|" in piece):
        # With no newline and no progress bar, carriage returns are the file's line ends.
        piece = piece.replace(b"\r", b"\n")
    yield Window(before, piece, b"", offset, line)


def _cut_at_line_ends(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut after a line where possible, and otherwise between words."""
    held: memoryview | None = None
    for chunk in filter(None, chunks):
        cut = 0
        if held is not None:
            cut = chunk.find(b"\n") + 1 or chunk.find(b"\r") + 1 or chunk.find(b" ") + 1
            yield b"".join((held, chunk[:cut]))
        held = memoryview(chunk)[cut:]
    yield bytes(held or b"")

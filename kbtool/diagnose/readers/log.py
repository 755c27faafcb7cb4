"""The log reader: one pass over a line or a gigabyte, giving a Log for each run in it."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

from kbtool.diagnose.model import Kind, Log
from kbtool.diagnose.readers.events import Events
from kbtool.diagnose.readers.excerpt import END_BYTES, SURROUNDING_BYTES, Excerpt
from kbtool.diagnose.readers.facts import Facts
from kbtool.diagnose.readers.lines import Line, LineReader
from kbtool.diagnose.readers.page import Page
from kbtool.diagnose.readers.pieces import Span, Window, windows
from kbtool.diagnose.readers.progress import Progress
from kbtool.diagnose.readers.runs import Runs, next_jobs
from kbtool.diagnose.readers.selection import PASTE_BYTES, Selection
from kbtool.patterns import pattern

MOST_RUNS = 20
# A scan needs the GIL to start and to report each needle, so a few long scans overlap best.
_WINDOWS_IN_A_BATCH = 8
_BATCHES_AHEAD = 5
# While one scanner waits for the GIL to report, the other can scan.
_SCANNERS = 2
_ENDINGS = (Kind.CRASH, Kind.BANNER)


def read_log(
    reader: LineReader,
    file: str,
    chunks: Iterable[bytes],
    rank: int | None = None,
    prefilter: bool | None = None,
) -> list[Log]:
    """The runs in one log, oldest first. By default all but a short log is prefiltered."""
    pieces = windows(chunks)
    first = next(pieces)
    if prefilter is None:
        prefilter = len(first.piece) > PASTE_BYTES or not first.is_last
    reading = _Reading(reader, file, rank, first)
    if not prefilter:
        for window in chain([first], pieces):
            reading.read(window, None)
    elif first.is_last:
        reading.read(first, reader.prefilter.scanner.present(first.searched))
    else:
        for window, needles in _scanned_ahead(reader, chain([first], pieces)):
            reading.read(window, needles)
    return list(reading.runs)


def _scanned_ahead(
    reader: LineReader, pieces: Iterator[Window]
) -> Iterator[tuple[Window, list[bytes]]]:
    """Each window with the needles of its batch. hyperscan works while Python does."""
    from concurrent.futures import ThreadPoolExecutor

    scanner = reader.prefilter.scanner

    def needles_in(batch: list[Window]) -> list[bytes]:
        return scanner.present(b"".join([window.searched for window in batch]))

    with ThreadPoolExecutor(_SCANNERS) as worker:
        batches = iter(lambda: list(islice(pieces, _WINDOWS_IN_A_BATCH)), [])
        scans = ((batch, worker.submit(needles_in, batch)) for batch in batches)
        waiting = deque(islice(scans, _BATCHES_AHEAD))
        while waiting:
            waiting.extend(islice(scans, 1))
            batch, scan = waiting.popleft()
            yield from zip(batch, repeat(scan.result()))


def _ends_a_process(line: Line) -> bool:
    return line.kind is Kind.CRASH or bool(pattern("command_killed").search(line.text))


class _Reading:
    """The state of one pass over one log."""

    def __init__(self, reader: LineReader, file: str, rank: int | None, first: Window) -> None:
        self.runs: deque[Log] = deque(maxlen=MOST_RUNS)
        self._file, self._rank = file, rank
        self._page = Page(reader)
        self._page.window = first
        self._selection = Selection(self._page)
        self._progress = Progress()
        self._boundaries = Runs(first)
        self._start_run(0)

    def read(self, window: Window, needles: list[bytes] | None) -> None:
        """Reads the lines of a window that hold these needles, or all its lines for None."""
        self._page.window = window
        if needles is None:
            lines, fact_lines = self._selection.every_line()
        else:
            lines, fact_lines = self._selection.lines_with(needles, self._facts.clues)
        passed = window.start
        starts = {(start, start) for start in next_jobs(window, needles)}
        for span in sorted({*lines, *fact_lines, *starts}) if fact_lines or starts else lines:
            line = lines.get(span)
            if line and (line.kind in _ENDINGS or self._selection.is_event(span, line)):
                self._pass_over(passed, *span)
                self._record(span, line)
                passed = span[1]
            elif starts and span in starts:
                self._pass_over(passed, span[0], passed)
                self._restart(passed := span[0])
            elif self._boundaries.can_restart:
                # A fact must not go to a run that has ended.
                self._pass_over(passed, span[0], span[0])
                passed = span[0]
            if fact_lines and span in fact_lines and self._facts.read(window, span):
                self._excerpt.keep(window, span[0], span[1] + 1)
        self._pass_over(passed, window.end, window.end)
        self._leave_window()
        if window.is_last:
            self._end_run(window.end)

    def _record(self, span: Span, line: Line) -> None:
        progress, boundaries = self._progress, self._boundaries
        if boundaries.can_restart and boundaries.ends_another_run(line, progress.count):
            self._restart(span[0])
            self._log.first_line = 1 + max(event.last_line for event in self.runs[-1].events)
        self._events.add(span, line, progress.count)
        progress.restart()
        if line.kind is Kind.BANNER or (not boundaries.has_crashed and _ends_a_process(line)):
            boundaries.note(line, self._page.window.offset + span[0], progress.count)
        if line.captured and "suspect" in line.captured:
            self._facts.add("named_suspect", {"ranks": line.captured["suspect"]})

    def _pass_over(self, start: int, end: int, line_end: int) -> None:
        """Takes note of the ordinary output before a line that matters."""
        if not self._progress.is_wanted:
            return
        data = self._page.window.data
        if end - start > 2:
            self._progress.pass_over(data[start:end])
        if self._boundaries.can_restart:
            restart = self._boundaries.restart_in(data[start:line_end])
            if restart is not None:
                self._restart(start + restart)

    def _leave_window(self) -> None:
        for start, end in self._events.leave_window():
            window = self._page.window
            self._excerpt.keep(window, start - SURROUNDING_BYTES, end + SURROUNDING_BYTES)

    def _restart(self, position: int) -> None:
        self._leave_window()
        self._end_run(position)
        self._start_run(position)

    def _start_run(self, position: int) -> None:
        window = self._page.window
        self._log = Log(self._file, self._rank, first_line=window.line_number(position))
        self._events = Events(self._page, self._file, self._rank)
        self._facts = Facts()
        self._excerpt = Excerpt(window.offset + position)
        self._excerpt.keep(window, position, position + END_BYTES)
        self._selection.start_anew()
        self._boundaries.start_anew()

    def _end_run(self, position: int) -> None:
        window, log = self._page.window, self._log
        self._excerpt.keep(window, position - END_BYTES, position, is_ending=True)
        log.excerpt = self._excerpt.joined(window.offset + position)
        log.events, log.facts = self._events.in_order(), self._facts.collected()
        log.last_line, log.progress = window.line_number(position), self._progress.count
        self.runs.append(log)

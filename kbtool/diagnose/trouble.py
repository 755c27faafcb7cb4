"""Finding the lines that tell of trouble in any words, where no rule could name a failure."""

from collections.abc import Iterator
from functools import cached_property

from kbtool.diagnose.case import Case, seems_stalled
from kbtool.diagnose.outliving import LINES_OF_ANY_OUTPUT, has_finished, is_calm
from kbtool.diagnose.related import MAX_QUERY_CHARACTERS
from kbtool.diagnose.standing import Standing
from kbtool.patterns import pattern
from kbtool.search.signatures import search_line

MOST_PASTED_LINES = 40
MOST_LINES = 12
_MOST_LOGS = 20
_HARMLESS = ("warning", "housekeeping", "frame", "quoted", "advice", "informative")


class Trouble:
    """What an attempt's text says of trouble. It is too loose to blame, and only finds reading."""

    def __init__(self, case: Case) -> None:
        self._case, self._logs = case, case.attempt.logs

    @cached_property
    def is_paste(self) -> bool:
        """Whether the logs are so short that someone probably chose these lines to ask about."""
        text = b"".join(log.excerpt for log in self._logs)
        return len(text) <= MAX_QUERY_CHARACTERS and text.count(b"\n") <= MOST_PASTED_LINES

    @cached_property
    def lines(self) -> list[str]:
        """The last lines that tell of trouble, in logs that do not end in success."""
        outlived = {event.text for event in self._case.outlived}
        warnings = self._case.standing(Standing.WARNING) if self._case.from_log else []
        lines = [
            line
            for log in self._logs[:_MOST_LOGS]
            if not has_finished(log)
            for line in (log.lines if self.is_paste else log.ending)
            if pattern("trouble").search(line) and line not in outlived
            if not any(pattern(name).search(line) for name in _HARMLESS)
            if not any(search_line(each.matcher, line) for each in warnings)
        ]
        return lines[-MOST_LINES:]

    def ends_in_failure(self) -> bool:
        """Whether a line after the last of the work says plainly that something went wrong."""
        return any(
            line in self.lines and pattern("failing").search(line)
            for log in self._logs
            for line in _after_the_work(log.lines)
        )

    def stalled_at_start_up(self) -> bool:
        """Whether every log ends while the ranks are still connecting."""
        return all(
            seems_stalled(log) and any(map(pattern("starting_up").search, log.ending))
            for log in self._logs
        )


def _after_the_work(lines: list[str]) -> Iterator[str]:
    """The last lines, upwards as far as progress or a stretch of ordinary output."""
    calm = 0
    for line in reversed(lines):
        calm += is_calm(line)
        is_work = pattern("progress").search(line) or pattern("metric").search(line)
        if is_work or calm >= LINES_OF_ANY_OUTPUT:
            return
        yield line

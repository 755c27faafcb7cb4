"""Counting the lines that show a job at work, between the lines that matter."""

from functools import cache, lru_cache

from kbtool.diagnose.model import SUSTAINED_PROGRESS
from kbtool.diagnose.readers.lines import MOST_REMEMBERED, ZEROED
from kbtool.patterns import pattern
from kbtool.search.signatures import required_literals

# A job that prints this much more, with no error, has gone on, whatever the lines say.
WORKING_BYTES = 2 << 20
_SHORT_GAP = 4096
_HEAD_BYTES = 400


class Progress:
    """A count that stands still once it is far enough past the last error."""

    def __init__(self) -> None:
        self.count = 0
        self.is_wanted = False
        self._count_at_error = self._bytes_since_error = 0

    def restart(self) -> None:
        """Counts on from here, because an error has just been seen."""
        self.is_wanted, self._count_at_error, self._bytes_since_error = True, self.count, 0

    def pass_over(self, gap: bytes) -> None:
        self.count += _in_short_gap(gap) if len(gap) <= _SHORT_GAP else _in_gap(gap)
        self._bytes_since_error += len(gap)
        enough = self._count_at_error + SUSTAINED_PROGRESS
        if self.count >= enough or self._bytes_since_error > WORKING_BYTES:
            self.count, self.is_wanted = enough, False


def _in_gap(gap: bytes) -> int:
    """The number of progress lines, or at least enough of them."""
    count = 0
    for shape in gap.translate(ZEROED).splitlines():
        count += _shows_progress(shape[:_HEAD_BYTES])
        if count >= SUSTAINED_PROGRESS:
            break
    return count


# The frames of a repeated traceback make the same gap again and again.
_in_short_gap = lru_cache(maxsize=1024)(_in_gap)


@cache
def _progress_words() -> list[str]:
    """One of these is in every progress line, and they are far quicker to look for."""
    return required_literals(pattern("progress").pattern, shortest=1) or [""]


@lru_cache(maxsize=MOST_REMEMBERED)
def _shows_progress(shape: bytes) -> bool:
    text = shape.decode(errors="ignore")
    if not any(map(text.lower().__contains__, _progress_words())):
        return False
    bar = pattern("progress_bar").match(text) if "%|" in text else None
    # A bar with other text after it is only that text's prefix.
    return bool(pattern("progress").search((bar and text[bar.end() :].strip()) or text))

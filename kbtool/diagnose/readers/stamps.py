"""Reading the time stamps of a line."""

import re
from collections.abc import Iterable

from kbtool.patterns import alternatives

_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_HEAD_CHARACTERS = 300
# Every form ends in a clock, which is far quicker to look for.
_CLOCK = re.compile(r":\d\d:\d\d")


def time_stamps(text: str) -> list[str]:
    """Each stamp, from the left, as 'MM-DD hh:mm:ss.fff'. Several loggers print no year."""
    if not _CLOCK.search(text, 0, _HEAD_CHARACTERS):
        return []
    stamps: dict[int, str] = {}
    for form in alternatives("time"):
        for found in form.finditer(text, 0, _HEAD_CHARACTERS):
            month, day, clock = found.groups()
            number = int(month) if month.isdecimal() else _MONTHS.index(month) // 3 + 1
            stamps.setdefault(found.end(), f"{number:02}-{int(day):02} {clock.replace(',', '.')}")
    return [stamps[end] for end in sorted(stamps)]


def minutes_spanned(lines: Iterable[str]) -> int:
    """Roughly how far apart the first and the last of these lines' stamps are."""
    stamps = [stamp for line in lines for stamp in time_stamps(line)[:1]]
    return abs(_minute(stamps[0]) - _minute(stamps[-1])) if stamps else 0


def _minute(stamp: str) -> int:
    month, day, hour, minute = map(int, re.findall(r"\d+", stamp)[:4])
    return ((31 * month + day) * 24 + hour) * 60 + minute

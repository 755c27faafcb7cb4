"""Telling the kind of trouble from a message's general wording, such as "not enough memory"."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kbtool.patterns import diagnosis_data, wording_patterns
from kbtool.regexes import regex

VAGUE_WEIGHT = 0.5
# Each card of a wording counts this share of the one before it.
NEXT_CARD_WEIGHT = 0.7
_MOST_LINES = 24
_MOST_CHARACTERS = 600


class Hint(NamedTuple):
    """A card that a wording points to. `weight` is at most 1."""

    card: str
    tells_of: str
    weight: float
    # The line that has the wording.
    line: str
    is_vague: bool


def hints_in(lines: Sequence[str], text: str, is_own_code: bool = False) -> Iterator[Hint]:
    """What the wording of these normalised lines points to. `text` is all that came with them."""
    lines = [line[:_MOST_CHARACTERS] for line in lines[:_MOST_LINES]]
    for wording in diagnosis_data("wordings")["wordings"] if lines else ():
        is_offered = wording.get("in_own_code") or not is_own_code
        if is_offered and (line := first_fit(wording, lines, text)):
            is_vague = wording.get("is_vague", False)
            for place, card in enumerate(wording["cards"]):
                weight = (VAGUE_WEIGHT if is_vague else 1.0) * NEXT_CARD_WEIGHT**place
                yield Hint(card, wording["tells_of"], weight, line, is_vague)


def first_fit(wording: dict[str, Any], lines: Sequence[str], text: str) -> str:
    """The first of these lines that one entry of wordings.toml holds for, or ''."""
    wanted, unless, context = wording_patterns(wording)
    found = filter(regex(wanted).search, lines)
    line = next((each for each in found if not (unless and regex(unless).search(each))), "")
    return "" if line and context and not regex(context).search(text) else line

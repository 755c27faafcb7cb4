"""The needles by which a raw log is scanned for the signatures' literal text."""

import re
from collections.abc import Mapping

_RARE_LENGTH = 14
_PADDED_GAP = re.compile(r" (?:(?<=\W )|(?=\W))")
_PADDINGS = ("\t", "  ", "   ", "    ")


def needle_table(literals: Mapping[str, list[int]]) -> dict[bytes, list[int]]:
    """The matchers that each needle calls for, in order of needle."""
    table: dict[bytes, list[int]] = {}
    for literal, matchers in literals.items():
        spellings = _spellings(literal) if literal.strip() else ()
        for needle in {each for spelling in spellings for each in _in_each_case(spelling)}:
            table.setdefault(needle, []).extend(matchers)
    return dict(sorted(table.items()))


def _in_each_case(text: str) -> set[bytes]:
    """The scan ignores the case of ASCII letters only, so others need a needle for a capital."""
    starts = (word.start() for word in re.finditer(r"\b[^\x00-\x7f]", text))
    cased = [text, text.upper(), *(text[:at] + text[at:].capitalize() for at in starts)]
    return {each.encode().lower() for each in cased}


def _spellings(literal: str) -> set[str]:
    """The ways that a raw line may spell a literal, since programs pad around punctuation."""
    pieces = _PADDED_GAP.split(literal.strip(" "))
    longest = max(pieces, key=len)
    if len(longest) >= _RARE_LENGTH:
        return {longest}
    padded = {
        " ".join(pieces[:gap]) + padding + " ".join(pieces[gap:])
        for gap in range(1, len(pieces))
        for padding in _PADDINGS
    }
    return {" ".join(pieces), *padded}

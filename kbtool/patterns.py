"""Loading the patterns and links that diagnosis keeps as data, in knowledge/diagnosis/."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kbtool.locations import bundled
from kbtool.regexes import adopt_programs, precompile, regex
from kbtool.text import SECRET_PATTERNS

_MOST_PREFIX_PIECES = 8
# What each file's text parses to, where that is already known.
_parsed: dict[str, dict[str, Any]] = {}


@cache
def diagnosis_data(name: str) -> dict[str, Any]:
    """The content of knowledge/diagnosis/NAME.toml."""
    text = (_folder() / f"{name}.toml").read_text("utf-8")
    return _parsed.get(text) or _parse(text)


@cache
def line_patterns() -> dict[str, str]:
    """Each named pattern of lines.toml, with its alternatives joined."""
    return {
        name: value if isinstance(value, str) else "|".join(value)
        for name, value in diagnosis_data("lines").items()
        if name != "clues"
    }


@cache
def pattern(name: str) -> re.Pattern[str]:
    """One named pattern of lines.toml, compiled."""
    return regex(line_patterns()[name])


@cache
def alternatives(name: str) -> list[re.Pattern[str]]:
    """The alternatives of a named pattern, compiled apart, for when their order or groups count."""
    return [regex(each) for each in diagnosis_data("lines")[name]]


@cache
def common_prefixes(with_bar: bool) -> re.Pattern[str]:
    """Any run of the pieces of `prefix`, perhaps with progress bars among them."""
    pieces = line_patterns()["prefix"] + ("|" + line_patterns()["progress_bar"]) * with_bar
    return regex(f"(?:(?:{pieces}) ?){{0,{_MOST_PREFIX_PIECES}}}")


def wording_patterns(wording: Mapping[str, Any]) -> list[str]:
    """The pattern, the `unless` and the `context` of an entry of wordings.toml. '' for none."""
    sources = ("|".join(wording["pattern"]), wording.get("unless"), wording.get("context"))
    return [f"(?i){source}" if source else "" for source in sources]


def advice(name: str, /, **values: object) -> str:
    """One sentence of advice.toml, filled in."""
    return str(diagnosis_data("advice")[name]).format(**values)


@cache
def linked(*names: str) -> frozenset[str]:
    """The cards of these lists in links.toml."""
    return frozenset(card for name in names for card in diagnosis_data("links")[name])


def prepare() -> dict[str, Any]:
    """The files parsed and the usual patterns compiled, for the index to store."""
    texts = [path.read_text("utf-8") for path in sorted(_folder().glob("*.toml"))]
    lists = [diagnosis_data("lines")[name] for name in line_patterns()]
    sources = [
        *line_patterns().values(),
        *(each for value in lists if isinstance(value, list) for each in value),
        *(common_prefixes(with_bar).pattern for with_bar in (False, True)),
        *(fact["pattern"] for fact in diagnosis_data("facts").values()),
        *(each for row in diagnosis_data("wordings")["wordings"] for each in wording_patterns(row)),
        *SECRET_PATTERNS,
    ]
    return {"parsed": {text: _parse(text) for text in texts}, "programs": precompile(sources)}


def adopt(prepared: Mapping[str, Any]) -> None:
    """Saves doing again what `prepare` did. All is found by its source, so none can be stale."""
    _parsed.update(prepared["parsed"])
    adopt_programs(prepared["programs"])


def _folder() -> Path:
    return bundled("knowledge") / "diagnosis"


def _parse(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)

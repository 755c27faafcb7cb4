"""Taking out of a log's bytes whatever could split a word, or hide it from a search."""

import re
from functools import cache
from typing import Any

from kbtool.text import ESCAPE_SEQUENCE, TYPOGRAPHIC

_TYPOGRAPHIC = {fancy.encode(): plain.encode() for fancy, plain in TYPOGRAPHIC.items()}
_DOCKER_START = b'{"log":"'
_DOCKER_RECORD = rb'(?m)^\{"log":("(?:[^"\\\n]|\\.)*+")[^\n]*'


def cleaned(piece: bytes) -> bytes:
    """The piece as plain text. Each test costs far less than its cure."""
    if piece.startswith(_DOCKER_START):
        piece = re.sub(_DOCKER_RECORD, _docker_line, piece)
    if b"\0" in piece:
        piece = piece.replace(b"\0", b"")
    if b"\x1b" in piece:
        piece = _escapes().sub(b"", piece)
    return piece if piece.isascii() else _with_plain_punctuation(piece)


@cache
def _escapes() -> Any:
    """The pattern for escape sequences. PCRE2 removes them in well under half the time of `re`."""
    import pcre2

    return pcre2.compile(ESCAPE_SEQUENCE.encode())


def _with_plain_punctuation(piece: bytes) -> bytes:
    # One byte is found by memchr, which is fifty times as fast as a search for two.
    holds = cache(piece.__contains__)
    for fancy, plain in _TYPOGRAPHIC.items():
        if all(map(holds, fancy)) and holds(fancy[:2]):
            piece = piece.replace(fancy, plain)
    return piece


def _docker_line(record: re.Match[bytes]) -> bytes:
    """The line that a record of Docker's json-file log holds."""
    import json

    try:
        return bytes(json.loads(record[1]).rstrip("\n").encode(errors="ignore"))
    except ValueError:
        return record[0]

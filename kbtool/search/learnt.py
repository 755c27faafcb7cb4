"""What labelled messages teach about words: a linear model from a text's terms to entries.

benchmarks/learn.py fits it, and writes knowledge/learnt.tsv.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Collection, Iterator

from kbtool.locations import bundled
from kbtool.search.index import Index

# The file holds whole numbers, which are this many times the weights.
SCALE = 100
# An entry's number and its scaled weight. Packed rows load far faster than dictionaries.
_PAIR = struct.Struct("<Hh")
# The row that lists the entries. No term is empty.
_IDS = ""


def learnt_table(ids: Collection[str]) -> dict[str, object]:
    """Each term's weight for each of these entries, for the index to store."""
    numbers = {id_: number for number, id_ in enumerate(ids)}
    table: dict[str, bytes] = defaultdict(bytes)
    for id_, term, weight in read_weights((bundled("knowledge") / "learnt.tsv").read_text("utf-8")):
        if id_ in numbers:
            table[term] += _PAIR.pack(numbers[id_], weight)
    return {**table, _IDS: list(numbers)}


def read_weights(text: str) -> Iterator[tuple[str, str, int]]:
    """(entry, term, scaled weight), from the text of learnt.tsv."""
    for line in text.splitlines():
        if not line.startswith("#"):
            id_, weight, *terms = line.split("\t")
            yield from ((id_, term, int(weight)) for term in terms)


def learnt_scores(index: Index, terms: Collection[str]) -> dict[str, float]:
    """Roughly, the share of messages worded like this that each entry answers."""
    sums: dict[int, int] = defaultdict(int)
    for term in terms:
        for number, weight in _PAIR.iter_unpack(index.row("learnt", term) or b""):
            sums[number] += weight
    ids = index.row("learnt", _IDS)
    return {ids[number]: total / SCALE / math.sqrt(len(terms)) for number, total in sums.items()}

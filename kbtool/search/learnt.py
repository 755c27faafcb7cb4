"""What public reports teach about words: a linear model from a text's terms to entries.

benchmarks/learn.py fits it, and writes knowledge/learnt.tsv.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator

from kbtool.locations import bundled
from kbtool.search.index import Index

# The file holds whole numbers, which are this many times the weights.
SCALE = 100


def learnt_table(ids: Collection[str]) -> dict[str, dict[str, float]]:
    """Each term's weight for each of these entries, for the index to store."""
    table: dict[str, dict[str, float]] = defaultdict(dict)
    for id_, term, weight in read_weights((bundled("knowledge") / "learnt.tsv").read_text("utf-8")):
        if id_ in ids:
            table[term][id_] = weight / SCALE
    return table


def read_weights(text: str) -> Iterator[tuple[str, str, int]]:
    """(entry, term, scaled weight), from the text of learnt.tsv."""
    for line in text.splitlines():
        if not line.startswith("#"):
            id_, weight, *terms = line.split("\t")
            yield from ((id_, term, int(weight)) for term in terms)


def learnt_scores(index: Index, terms: Collection[str]) -> dict[str, float]:
    """Roughly, the share of reports worded like this that each entry answered."""
    scores: dict[str, float] = defaultdict(float)
    for term in terms:
        for id_, weight in (index.row("learnt", term) or {}).items():
            scores[id_] += weight / math.sqrt(len(terms))
    return scores

"""Rewrites knowledge/learnt.tsv: python benchmarks/learn.py

The model is ridge regression from a text's terms to its labels. It is fitted to the tuned reports,
to the model-written examples.tsv, and to the cards' own titles and example messages.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kbtool.corpus.load import load_corpus
from kbtool.locations import bundled_roots
from kbtool.search.cache import open_index
from kbtool.search.learnt import SCALE
from kbtool.search.rank import query_weights
from kbtool.search.tokens import split_words, to_terms

ROOT = Path(__file__).parent.parent
LEARNT = ROOT / "knowledge" / "learnt.tsv"
EXAMPLES = ROOT / "benchmarks" / "examples.tsv"
UNSELECTED = ROOT / "tests" / "accuracy" / "unselected.jsonl"
HEADER = """\
# An entry, a weight in hundredths, and the terms that have this weight for that entry.
# benchmarks/learn.py fits these to model-labelled reports, model-written examples and the cards.
"""
# These were chosen on batches of reports that were left out of the fit.
FEWEST_TEXTS_WITH_A_PAIR = 2
OTHER_LABEL_WEIGHT = 0.7
RIDGE = 0.5
LEAST_WEIGHT = 5
STEPS = 25


class Labelled(NamedTuple):
    """A text, and the entries that answer it, best first. With none, it teaches what to ignore."""

    text: str
    labels: list[str]


def tuned_reports() -> Iterator[Labelled]:
    for case in map(json.loads, UNSELECTED.read_text("utf-8").splitlines()):
        if case["split"] == "tuned":
            yield Labelled(case["text"], [case["cause"], *case["also"]] if case["cause"] else [])


def written_examples() -> Iterator[Labelled]:
    for line in EXAMPLES.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            labels, text = line.split("\t")
            yield Labelled(text, [] if labels == "none" else labels.split(","))


def cards_own_words() -> Iterator[Labelled]:
    for card in load_corpus(bundled_roots()).entries.values():
        if card.kind == "remedy":
            messages = (text for signature in card.signatures for text in signature.matches)
            yield from (Labelled(text, [card.id]) for text in (card.title, *messages))


def all_texts() -> list[Labelled]:
    return [*tuned_reports(), *written_examples(), *cards_own_words()]


def fit(texts: list[Labelled]) -> dict[tuple[str, str], int]:
    """The scaled weight of each (entry, term), leaving out those too small to matter."""
    index = open_index()
    thesaurus, ids = index.member("thesaurus"), index.ids
    held = [query_weights(to_terms(*split_words(each.text), thesaurus)) for each in texts]
    counts = Counter(term for terms in held for term in terms)
    terms = sorted(t for t, n in counts.items() if " " not in t or n >= FEWEST_TEXTS_WITH_A_PAIR)
    column = {term: number for number, term in enumerate(terms)}
    rarity = np.log(len(texts) / np.array([counts[term] for term in terms])) + 1
    rarity /= rarity.mean()
    cells = [(row, column[t]) for row, each in enumerate(held) for t in each if t in column]
    values = [rarity[term] / len(held[row]) ** 0.5 for row, term in cells]
    features = csr_array((values, np.transpose(cells)), (len(texts), len(terms)), np.float32)
    weights = np.rint(SCALE * rarity[:, None] * _ridge(features, _targets(texts, ids)))
    kept = zip(*np.nonzero(abs(weights) >= LEAST_WEIGHT), strict=True)
    return {(ids[entry], terms[term]): int(weights[term, entry]) for term, entry in kept}


def _targets(texts: list[Labelled], ids: list[str]) -> np.ndarray:
    column = {id_: number for number, id_ in enumerate(ids)}
    targets = np.zeros((len(texts), len(ids)), np.float32)
    for row, each in enumerate(texts):
        for place, id_ in reversed(list(enumerate(each.labels))):
            if id_ in column:
                targets[row, column[id_]] = OTHER_LABEL_WEIGHT if place else 1
    return targets


def _ridge(features: csr_array, targets: np.ndarray) -> np.ndarray:
    """Conjugate gradients for every column at once. SciPy's solvers take one at a time."""
    transposed = features.T.tocsr()
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    tiny = np.finfo(np.float32).tiny
    error = (residual**2).sum(0) + tiny
    for _ in range(STEPS):
        product = features @ (transposed @ direction) + RIDGE * direction
        step = error / ((direction * product).sum(0) + tiny)
        solution += step * direction
        residual -= step * product
        error, previous = (residual**2).sum(0) + tiny, error
        direction = residual + error / previous * direction
    return transposed @ solution


def as_text(weights: dict[tuple[str, str], int]) -> str:
    rows = defaultdict(list)
    for (id_, term), weight in sorted(weights.items()):
        rows[id_, -weight].append(term)
    lines = ("\t".join([id_, str(-weight), *rows[id_, weight]]) for id_, weight in sorted(rows))
    return HEADER + "".join(f"{line}\n" for line in lines)


if __name__ == "__main__":
    LEARNT.write_text(as_text(fit(all_texts())), "utf-8")

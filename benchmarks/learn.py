"""Rewrites knowledge/learnt.tsv from the tuned reports: python benchmarks/learn.py

The model is ridge regression from a report's terms to its labels.
"""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from kbtool.search.cache import open_index
from kbtool.search.learnt import SCALE
from kbtool.search.rank import query_weights
from kbtool.search.tokens import split_words, to_terms

ROOT = Path(__file__).parent.parent
LEARNT = ROOT / "knowledge" / "learnt.tsv"
UNSELECTED = ROOT / "tests" / "accuracy" / "unselected.jsonl"
HEADER = """\
# An entry, a weight in hundredths, and the terms that have this weight for that entry.
# benchmarks/learn.py fits these to the model-labelled reports in tests/accuracy/unselected.jsonl.
"""
# These were chosen by leaving out one batch of reports at a time.
FEWEST_REPORTS = 3
OTHER_LABEL_WEIGHT = 0.7
RIDGE = 1.0
LEAST_WEIGHT = 3
Case = dict[str, Any]


def tuned_reports() -> list[Case]:
    cases = map(json.loads, UNSELECTED.read_text("utf-8").splitlines())
    return [case for case in cases if case["split"] == "tuned" and case["cause"]]


def fit(cases: list[Case]) -> dict[tuple[str, str], int]:
    """The scaled weight of each (entry, term), leaving out those too small to matter."""
    index = open_index()
    thesaurus, ids = index.member("thesaurus"), index.ids
    texts = [query_weights(to_terms(*split_words(case["text"]), thesaurus)) for case in cases]
    counts = Counter(term for text in texts for term in text)
    terms = sorted(term for term, count in counts.items() if count >= FEWEST_REPORTS)
    column = {term: number for number, term in enumerate(terms)}
    rarity = np.log(len(cases) / np.array([counts[term] for term in terms])) + 1
    rarity /= rarity.mean()
    features, labels = np.zeros((len(cases), len(terms))), np.zeros((len(cases), len(ids)))
    for row, (case, text) in enumerate(zip(cases, texts, strict=True)):
        features[row, [column[term] for term in text if term in column]] = len(text) ** -0.5
        labels[row] = [OTHER_LABEL_WEIGHT * (id_ in case["also"]) for id_ in ids]
        labels[row, [number for number, id_ in enumerate(ids) if id_ == case["cause"]]] = 1
    features *= rarity
    kernel = features @ features.T + RIDGE * np.eye(len(cases))
    weights = np.rint(SCALE * rarity[:, None] * (features.T @ np.linalg.solve(kernel, labels)))
    kept = zip(*np.nonzero(abs(weights) >= LEAST_WEIGHT), strict=True)
    return {(ids[entry], terms[term]): int(weights[term, entry]) for term, entry in kept}


def as_text(weights: dict[tuple[str, str], int]) -> str:
    rows = defaultdict(list)
    for (id_, term), weight in sorted(weights.items()):
        rows[id_, -weight].append(term)
    lines = ("\t".join([id_, str(-weight), *rows[id_, weight]]) for id_, weight in sorted(rows))
    return HEADER + "".join(f"{line}\n" for line in lines)


if __name__ == "__main__":
    LEARNT.write_text(as_text(fit(tuned_reports())), "utf-8")

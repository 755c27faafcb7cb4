"""Ranking. A snippet scores by BM25 on its text and its best phrase, and by what reports teach."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

from kbtool.search.index import Index
from kbtool.search.learnt import learnt_scores
from kbtool.search.tokens import split_words, stem, to_terms

PHRASE_WEIGHT = 0.55
PAIR_WEIGHT = 0.25
MEANING_WEIGHT = 0.7
# Guides suit a query that tells of no trouble, and remedies one that does.
KIND_WEIGHTS = {
    "trouble": {"remedy": 1.0, "guide": 0.8, "skill": 0.65},
    "neutral": {"remedy": 1.0, "guide": 1.0, "skill": 0.7},
    "how-to": {"remedy": 0.8, "guide": 1.0, "skill": 0.8},
}
# The docs site's script runs these too, so they keep to the syntax that JavaScript shares.
HOW_TO = (
    r"^\W*(?:how|what|which|where|when|who|can|could|should|do|does|is|are|will)\b"
    r"|\bhow (?:to|do|can|should|much|many|long)\b|\b(?:want|need|like) to\b|\bexample\b"
)
TROUBLE = (
    r"error|exception|\bfail|\bcrash|\bhang|\bhung|\bstuck|\bfreez|\bfroze|\bdie[sd]?\b|\bkill"
    r"|\babort|\brefus|\breject|\bbreak|\bbroke|\bwarn|\bcomplain|\bnever\b|\bnot\b|n.t\b|\bcannot"
    r"|\bbut\b|\b(?:al)?though\b|\byet\b|\bwhy\b|\bwrong|\binstead\b|\bsays\b|\bnothing\b"
)
OTHER_SITE_WEIGHT = 0.6
# For an entry about a program that the query does not name.
OTHER_PROGRAM_WEIGHT = 0.75
MAX_TERMS = 400
SHORTLIST = 40
# A learnt score of 1 adds up to this many times the best BM25 score.
LEARNT_WEIGHT = 7.5
MOST_LEARNT = 5
# With less `doubt` than this, typed words are probably a person's account of one cause.
FULL_DOUBT = 1 / 3


@dataclass(frozen=True)
class Ranked:
    """`coverage` is the share of the query's information that the entry holds, in `words`."""

    id: str
    score: float
    section: int
    coverage: float
    words: tuple[str, ...]
    # How many of the query's words are of this field, such as 'GPU' or a program's name.
    subject_words: int
    # The part of `score` that is learnt from reports, and not from the entry's own words.
    learnt: float = 0.0
    # Roughly, the share of messages worded like the query that the entry answers.
    learnt_share: float = 0.0

    @property
    def word_score(self) -> float:
        return self.score - self.learnt


def query_weights(terms: list[str]) -> dict[str, float]:
    """Each term counts once, however often a log repeats it."""
    return {
        term: MEANING_WEIGHT if term[0] == "~" else PAIR_WEIGHT if " " in term else 1.0
        for term in list(dict.fromkeys(terms))[:MAX_TERMS]
    }


def view_scores(index: Index, weights: dict[str, float], view: str) -> dict[int, float]:
    scores: dict[int, float] = defaultdict(float)
    for term, factor in weights.items():
        for document, weight in zip(*index.postings(term, view), strict=True):
            scores[document] += factor * weight
    return scores


def _best_between(
    postings: list[tuple[float, Sequence[int], Sequence[float]]], start: int, end: int
) -> float:
    """The top score among these documents. It costs the same however many others there are."""
    scores: dict[int, float] = defaultdict(float)
    for factor, documents, weights in postings:
        for position in range(bisect_left(documents, start), bisect_left(documents, end)):
            scores[documents[position]] += factor * weights[position]
    return max(scores.values(), default=0.0)


def _intent(text: str) -> str:
    if re.search(TROUBLE, text, re.IGNORECASE):
        return "trouble"
    return "how-to" if re.search(HOW_TO, text, re.IGNORECASE) else "neutral"


def _holds(index: Index, passage: int, terms: Iterable[str]) -> bool:
    for term in terms:
        held = index.postings(term)[0]
        position = bisect_left(held, passage)
        if position < len(held) and held[position] == passage:
            return True
    return False


def rank(index: Index, text: str, site: str) -> list[Ranked]:
    """Entries, best first, each with the section that answers best."""
    words, wholes = split_words(text)
    thesaurus, catalogue = index.member("thesaurus"), index.member("catalogue")
    owners, sections, phrase_starts = (memoryview(b).cast("I") for b in index.member("passages"))
    weights = query_weights(to_terms(words, wholes, thesaurus))
    scores = view_scores(index, weights, "answer")
    for passage in index.member("replaced"):
        scores.pop(passage, None)
    phrase_postings = [
        (factor, *index.postings(term, "phrase")) for term, factor in weights.items()
    ]
    kind_weights = KIND_WEIGHTS[intent := _intent(text)]

    def total(passage: int) -> float:
        _, kind, sites, prior, program = catalogue[owners[passage]]
        best_phrase = _best_between(phrase_postings, *phrase_starts[passage : passage + 2])
        elsewhere = sites and site not in sites and set(sites).isdisjoint(words)
        factor: float = prior * kind_weights[kind] * (OTHER_SITE_WEIGHT if elsewhere else 1.0)
        if program and weights.keys().isdisjoint(program):
            factor *= OTHER_PROGRAM_WEIGHT
        return factor * (scores[passage] + PHRASE_WEIGHT * best_phrase)

    telling = {term for term in weights if len(term) > 1 and not term.isdigit()}
    telling.difference_update(index.member("vague"))
    spelt = {stem(word): word for word in reversed(words) if stem(word) in telling}
    subject_words = len(telling.intersection(index.member("subjects")))
    rarity = {t: math.log((len(owners) + 1) / (len(index.postings(t)[0]) + 0.5)) for t in spelt}
    rarest_first = sorted(spelt, key=lambda term: (-rarity[term], term))

    shortlist = nlargest(SHORTLIST, sorted(scores), key=scores.__getitem__)
    # The reports are all of trouble, so they teach nothing about a how-to question.
    learnt = {} if intent == "how-to" else learnt_scores(index, weights)
    likeliest = set(nlargest(MOST_LEARNT, sorted(learnt), key=learnt.__getitem__))
    shortlist += [passage for passage in scores if catalogue[owners[passage]][0] in likeliest]
    ranked: dict[str, Ranked] = {}
    for passage in sorted(dict.fromkeys(shortlist), key=total, reverse=True):
        id_ = catalogue[owners[passage]][0]
        if id_ not in ranked and scores[passage] > 0:
            shared = [t for t in rarest_first if _holds(index, passage, (t, *thesaurus.get(t, ())))]
            coverage = sum(rarity[term] for term in shared) / (sum(rarity.values()) or 1.0)
            shown = tuple(spelt[term] for term in shared)
            ranked[id_] = Ranked(
                id_, total(passage), sections[passage], coverage, shown, subject_words
            )
    return _with_learnt(list(ranked.values()), learnt)


def doubt(ranking: list[Ranked]) -> float:
    """From 0, where the best entry by words holds all of the query, to 1, where none holds any."""
    best = max(ranking, key=lambda each: each.word_score, default=None)
    return (1 - best.coverage) ** 3 if best else 1.0


def _with_learnt(ranking: list[Ranked], learnt: dict[str, float]) -> list[Ranked]:
    """The ranking with the learnt scores added. They count for less the better an entry fits.

    So they cannot bury a rare cause, or a group's own card, that a query describes well.
    """
    weight = LEARNT_WEIGHT * doubt(ranking) * (ranking[0].score if ranking else 0.0)
    ranking = [
        replace(each, score=each.score + weight * share, learnt=weight * share, learnt_share=share)
        for each in ranking
        for share in [learnt.get(each.id, 0.0)]
    ]
    return sorted(ranking, key=lambda each: -each.score)

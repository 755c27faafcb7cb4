"""Ranking the cards that are worth reading though none is sure: by leads, wordings and words."""

from collections.abc import Mapping
from dataclasses import replace

from kbtool.answers import Result
from kbtool.diagnose import related
from kbtool.diagnose.case import seems_stalled
from kbtool.diagnose.chains import Chain
from kbtool.diagnose.inquiry import Inquiry
from kbtool.diagnose.model import LAST_STRETCH_LINES
from kbtool.diagnose.quoting import evidence_for
from kbtool.diagnose.standing import Candidate
from kbtool.diagnose.wordings import Hint, hints_in
from kbtool.patterns import pattern
from kbtool.search.rank import FULL_DOUBT, Ranked, doubt
from kbtool.search.results import result_for

# What a `possible` signature adds to a BM25 score, as a share of the best one; twice
# that if its context holds too.
LEAD_BONUS = 0.5
# What a wording adds, in the same way.
WORDING_BONUS = 0.55
# A short message, such as a ValueError's, shares a few words with some card by chance.
FEWEST_SHARED_WORDS = 4
_MOST_BY_WORDS = 8


class Reading:
    """The related reading for one verdict."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, self._index, self._trouble = inquiry, inquiry.index, inquiry.trouble
        self._case = case = inquiry.case
        self._chain = chain = inquiry.chain
        self._verdict = inquiry.verdict
        # A mistake in a program is judged by its own message, and not by the log around it.
        self._mistake = (
            chain if chain and chain.is_mistake and (case.from_log or chain.frame) else None
        )

    def results(self, leads: Mapping[str, tuple[Candidate, Result]]) -> list[Result]:
        """The leads that bear on the failure, and the cards that its text points to, best first."""
        leads = {card: lead for card, lead in leads.items() if self._bears_on_it(lead[0])}
        ranking, by_words = self._by_words()
        is_output = self._case.from_log or self._case.attempt.events
        hints = self._hints()
        if not (is_output or any(each.subject_words for each in ranking)):
            # A person may say of anything that it is stuck or has failed.
            hints = {c: hint for c, hint in hints.items() if not pattern("prose").search(hint.line)}
        scores = {each.id: each.score for each in ranking}
        best = max(scores.values(), default=1.0)
        found = {r.id: related.related_result(self._index, r) for r in by_words[:_MOST_BY_WORDS]}
        # A person's account may name a rare cause in general words, so there its own words decide.
        trust_in_an_account = min(1.0, doubt(ranking) / FULL_DOUBT)
        trust = 1.0 if is_output else trust_in_an_account
        for card, hint in hints.items():
            scores[card] = scores.get(card, 0.0) + best * WORDING_BONUS * hint.weight * trust
            found[card] = self._hinted(hint)
        for card, (lead, result) in leads.items():
            bonus = LEAD_BONUS * (2 if lead.matcher.context else 1)
            if not self._case.from_log and pattern("prose").search(lead.event.text):
                bonus *= trust_in_an_account
            scores[card] = scores.get(card, 0.0) + best * bonus
            found[card] = result
        return sorted(found.values(), key=lambda result: -scores[result.id])

    def _hinted(self, hint: Hint) -> Result:
        attempt = self._case.attempt
        events = [event for event in attempt.events if hint.line in event.text]
        return replace(
            result_for(self._index, hint.card),
            why=f"its wording tells of {hint.tells_of}",
            evidence=tuple(
                evidence_for(attempt, event) for event in events[:1] if not hint.is_vague
            ),
        )

    def _bears_on_it(self, lead: Candidate) -> bool:
        if self._mistake:
            return self._mistake.covers(lead.event)
        if self._verdict.event or not self._case.from_log:
            return True
        log = self._case.log_of(lead.event)
        is_recent = log.last_line - lead.event.line <= LAST_STRETCH_LINES
        return self._trouble.is_paste or (is_recent and seems_stalled(log))

    def _by_words(self) -> tuple[list[Ranked], list[Ranked]]:
        """A ranking by shared words, and the entries in it that share enough to be shown."""
        chain, from_log = self._chain, self._case.from_log
        if chain and (
            self._mistake or (from_log and chain.frame) or self._inquiry.speaks_for_itself
        ):
            # The rest of the log, such as a scheduler's summary, says nothing of this crash.
            ranking = self._inquiry.message_ranking
            return ranking, self._for_a_crash(chain, ranking)
        if from_log and self._verdict.is_sure and not self._trouble.is_paste:
            # A long log shares words with every card.
            return [], []
        if from_log and not self._verdict.event:
            ranking = self._inquiry.whole_ranking() if self._trouble.is_paste else []
            return ranking, self._for_no_failure(ranking) if ranking else []
        ranking = self._inquiry.whole_ranking()
        is_about_the_field = any(each.subject_words for each in ranking)
        if chain and chain.is_plain_mistake and not (chain.is_slip and is_about_the_field):
            # Any program can divide by zero or mix up shapes, so those words point to no card.
            return ranking, []
        return ranking, related.relevant(ranking)

    def _for_a_crash(self, chain: Chain, ranking: list[Ranked]) -> list[Ranked]:
        """Nothing for the user's own mistake or a known message, and else only a close match."""
        is_explained = chain.is_plain_mistake or chain.is_own_code or self._verdict.candidate
        if is_explained or chain.was_interrupted:
            return []
        close = related.closely_relevant(ranking)
        return [each for each in close if len(each.words) >= FEWEST_SHARED_WORDS]

    def _for_no_failure(self, ranking: list[Ranked]) -> list[Ranked]:
        if self._trouble.ends_in_failure():
            return related.relevant(ranking)
        # Output that tells of no trouble reaches a high score by length alone.
        return related.closely_relevant(ranking) if self._trouble.stalled_at_start_up() else []

    def _hints(self) -> dict[str, Hint]:
        """The weightiest hint for each card."""
        chain = self._chain
        if self._verdict.is_sure or not (chain or self._trouble.is_paste):
            return {}
        lines = chain.message.split("\n") if chain else []
        if not (self._mistake or (chain and chain.frame)):
            lines += self._trouble.lines
        is_own_code = bool(chain and chain.frame and chain.is_own_code)
        hints = hints_in(list(dict.fromkeys(lines)), self._case.attempt.text, is_own_code)
        by_weight = sorted(hints, key=lambda hint: hint.weight)
        return {hint.card: hint for hint in by_weight if self._index.has(hint.card)}

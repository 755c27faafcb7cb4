"""Leading with the card that answers most messages worded like this one, where none is sure."""

from collections.abc import Sequence

from kbtool.answers import Result
from kbtool.diagnose.inquiry import Inquiry
from kbtool.diagnose.model import Kind
from kbtool.diagnose.related import related_result
from kbtool.diagnose.standing import Standing
from kbtool.patterns import linked, pattern
from kbtool.search.rank import FULL_DOUBT, Ranked, doubt

# A card's learnt share must reach this to lead.
LEAST_SHARE = 0.15
# Less will do to displace a card that leads only by shared words.
LEAST_SHARE_OVER_WORDS = 0.08
# Any program can make a slip, so it takes more to offer a card for one.
LEAST_SHARE_FOR_A_SLIP = 0.3
# The share must also be this many times that of the card that it displaces.
MARGIN = 1.3


class Likeliest:
    """The likeliest card for one verdict."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, self._case, self._verdict = inquiry, inquiry.case, inquiry.verdict
        self._chain = chain = inquiry.chain
        self._slip = chain if chain and chain.is_plain_mistake else None

    def put_first(self, results: Sequence[Result]) -> tuple[Result, ...]:
        """The results, led by the card with the best learnt share if that is clearly the best."""
        if self._verdict.is_sure or not self._is_open(bool(results)):
            return tuple(results)
        unhelpful = {each.id for each in results if each.status in ("recovered", "warning")}
        if self._has_real_error():
            # These say to look for the real error, which has been found.
            unhelpful |= linked("banners", "endings")
        unhelpful |= self._passed_steps()
        rivals = (each for each in self._ranking if each.id not in unhelpful)
        best = max(rivals, key=lambda each: each.learnt_share, default=None)
        if best is None or not self._is_clearly_best(best, results):
            return tuple(results)
        if self._knows_better_than(best):
            return tuple(results)
        leader = next((each for each in results if each.id == best.id), None)
        others = (each for each in results if each is not leader)
        return (leader or related_result(self._inquiry.index, best), *others)

    @property
    def _ranking(self) -> list[Ranked]:
        """A slip is judged by its own message, as is any failure in a long log."""
        is_alone = self._slip or self._inquiry.speaks_for_itself
        return self._inquiry.message_ranking if is_alone else self._inquiry.whole_ranking()

    def _is_open(self, has_results: bool) -> bool:
        """Whether a program tells of a failure here, which is not plainly the user's own doing."""
        if chain := self._chain:
            is_own = chain.frame and (chain.is_own_code or self._slip)
            return not (is_own or chain.was_interrupted)
        trouble = self._inquiry.trouble
        if self._case.from_log:
            return trouble.is_paste and trouble.ends_in_failure()
        lines = [line for line in trouble.lines if not pattern("slip").search(line)]
        # A person may say of anything that it is stuck or has failed.
        return any(has_results or not pattern("prose").search(line) for line in lines)

    def _knows_better_than(self, rival: Ranked) -> bool:
        """Whether the verdict's card names the cause of a line that only may be the rival's."""
        candidate = self._verdict.candidate
        if not candidate or candidate.matcher.strength == "possible":
            return False
        is_rivals_too = any(matcher.card == rival.id for matcher, _ in candidate.event.matches)
        return is_rivals_too and candidate.matcher.role == "setup"

    def _passed_steps(self) -> set[str]:
        """The cards for set-up steps that the job got past, to crash with a known message."""
        own = self._verdict.candidate
        if not (own and own.event.kind is Kind.CRASH):
            return set()
        return {each.card for each in self._case.standing(Standing.DOUBTFUL) if each.is_set_up}

    def _has_real_error(self) -> bool:
        event, candidate = self._verdict.event, self._verdict.candidate
        if not (event and self._chain) or event.kind not in (Kind.CRASH, Kind.ERROR):
            return False
        is_known = candidate and candidate.card not in linked("banners")
        return bool(is_known or self._case.banners or self._chain.frame)

    def _is_clearly_best(self, best: Ranked, results: Sequence[Result]) -> bool:
        if not results:
            return best.learnt_share >= (LEAST_SHARE_FOR_A_SLIP if self._slip else LEAST_SHARE)
        case, ranking, first = self._case, self._ranking, results[0]
        is_typed = not (case.from_log or case.errors or case.banners)
        if is_typed and doubt(ranking) < FULL_DOUBT:
            return False
        share = next((each.learnt_share for each in ranking if each.id == first.id), 0.0)
        is_best_by_words = first.id == ranking[0].id
        if share == 0 and (first.evidence or is_best_by_words):
            # Nothing was learnt about a group's own card, which is no reason to displace it.
            return False
        least = LEAST_SHARE_OVER_WORDS if is_best_by_words and not first.evidence else LEAST_SHARE
        return best.learnt_share >= max(least, MARGIN * share)

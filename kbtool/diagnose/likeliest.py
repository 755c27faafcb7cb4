"""Leading with the card that answers most messages worded like this one, where none is sure."""

from collections.abc import Callable, Sequence

from kbtool.answers import Result
from kbtool.diagnose.blame import Verdict
from kbtool.diagnose.case import Case
from kbtool.diagnose.model import Kind
from kbtool.diagnose.related import related_result
from kbtool.diagnose.trouble import Trouble
from kbtool.patterns import linked, pattern
from kbtool.search.index import Index
from kbtool.search.rank import FULL_DOUBT, Ranked, doubt

# A card's learnt share must reach this to lead, or the second if a card leads only by its words.
LEAST_SHARE = 0.15
LEAST_SHARE_OVER_WORDS = 0.08
# It must also be this many times the share of the card that it displaces.
MARGIN = 1.3


def with_likeliest_first(
    index: Index,
    case: Case,
    verdict: Verdict,
    results: Sequence[Result],
    ranking: Callable[[], list[Ranked]],
) -> tuple[Result, ...]:
    """The results, led by the card with the best learnt share if that is clearly the best."""
    if verdict.is_sure or not _is_open(case, verdict, bool(results)):
        return tuple(results)
    is_typed = not (case.from_log or case.errors or case.banners)
    if results and is_typed and doubt(ranking()) < FULL_DOUBT:
        return tuple(results)
    unhelpful = {each.id for each in results if each.status in ("recovered", "warning")}
    if _has_real_error(case, verdict):
        # These say to look for the real error, which has been found.
        unhelpful |= linked("banners") | linked("endings")
    rivals = (each for each in ranking() if each.id not in unhelpful)
    best = max(rivals, key=lambda each: each.learnt_share, default=None)
    if best is None or not _is_clearly_best(best, results, ranking()):
        return tuple(results)
    leader = next((each for each in results if each.id == best.id), None)
    others = (each for each in results if each is not leader)
    return (leader or related_result(index, best), *others)


def _is_clearly_best(best: Ranked, results: Sequence[Result], ranking: list[Ranked]) -> bool:
    if not results:
        return best.learnt_share >= LEAST_SHARE
    first = results[0]
    share = next((each.learnt_share for each in ranking if each.id == first.id), 0.0)
    is_best_by_words = first.id == ranking[0].id
    if share == 0 and (first.evidence or is_best_by_words):
        # Nothing was learnt about a group's own card, which is no reason to displace it.
        return False
    least = LEAST_SHARE_OVER_WORDS if is_best_by_words and not first.evidence else LEAST_SHARE
    return best.learnt_share >= max(least, MARGIN * share)


def _is_open(case: Case, verdict: Verdict, has_results: bool) -> bool:
    """Whether a program tells of a failure here, which is not plainly the user's own doing."""
    if verdict.event is None:
        trouble = Trouble(case)
        if case.from_log:
            return trouble.is_paste and trouble.ends_in_failure()
        # A person may say of anything that it is stuck or has failed.
        lines = [line for line in trouble.lines if not pattern("slip").search(line)]
        return any(has_results or not pattern("prose").search(line) for line in lines)
    chain = case.chain_of(verdict.event)
    if chain.is_plain_mistake:
        return has_results and not chain.frame
    is_interrupted = pattern("interrupted").search(chain.leader.message)
    return not (is_interrupted or (chain.frame and chain.is_own_code))


def _has_real_error(case: Case, verdict: Verdict) -> bool:
    event = verdict.event
    if event is None or event.kind is not Kind.CRASH:
        return False
    return bool(verdict.candidate or case.chain_of(event).frame)

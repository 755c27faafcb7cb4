"""Saying where a job went wrong: the failure, its ranks, and what that pattern means."""

from dataclasses import replace

from kbtool.answers import Answer, Failure, Frame
from kbtool.diagnose.analysers.ranks import Ranks, Suspects, rank_and_host_of
from kbtool.diagnose.blame import Verdict
from kbtool.diagnose.case import Case
from kbtool.diagnose.model import Event, Kind
from kbtool.diagnose.quoting import MOST_MESSAGE_CHARACTERS, shown_frame, shown_part
from kbtool.diagnose.standing import Standing
from kbtool.patterns import advice
from kbtool.text import name_ranks


def locate(case: Case, verdict: Verdict) -> Answer:
    """An answer that holds all that can be said without a card."""
    event = verdict.event
    if event is None:
        return Answer(False, ())
    is_follow_on = verdict.candidate and verdict.candidate.standing is Standing.FOLLOW_ON
    is_own_failure = event.kind is not Kind.BANNER and not is_follow_on
    failed = case.attempt.ranks_of(event) if is_own_failure else set()
    ranks = Ranks(case.attempt, case.waiting, failed)
    suspects = ranks.suspects()
    failure = _failure(case, verdict, event, ranks)
    notes = [advice("own_code")] if failure.is_own_code else []
    if is_own_failure:
        notes += _on_the_failed(ranks, suspects)
    elif event.kind is Kind.BANNER and not verdict.is_sure:
        notes += _on_a_banner(ranks)
    notes += _on_the_suspects(ranks, suspects)
    groups = [
        replace(group, frame=failure.frame) if set(group.ranks) == failed else group
        for group in ranks.groups()
    ]
    return Answer(
        False,
        (),
        notes=tuple(notes),
        failure=failure,
        suspects=tuple(sorted(suspects.ranks)),
        rank_groups=tuple(groups),
    )


def _failure(case: Case, verdict: Verdict, event: Event, ranks: Ranks) -> Failure:
    chain = case.chain_of(_crash_around(case, event))
    message = (
        chain.message if event.message in chain.message else f"{event.message}\n{chain.message}"
    )
    # In a huge line, show the part that the card knows.
    position = verdict.candidate.position if verdict.candidate and "\n" not in message else 0
    rank, host = rank_and_host_of(event, ranks)
    return Failure(
        file=event.file,
        line=event.line,
        text=shown_part(message, position, MOST_MESSAGE_CHARACTERS),
        rank=rank,
        host=host,
        frame=shown_frame(chain.frame or _frame_of_the_same_cause(case, verdict)),
        ranks=tuple(sorted(case.attempt.ranks_of(event))),
        is_own_code=chain.is_own_code and not verdict.is_sure,
        reason=verdict.reason,
    )


def _frame_of_the_same_cause(case: Case, verdict: Verdict) -> Frame | None:
    """Where the program met this cause, if a library printed it first with no traceback."""
    if not (verdict.is_sure and verdict.candidate):
        return None
    same = (each for each in case.standing(Standing.CAUSE) if each.card == verdict.candidate.card)
    return next(filter(None, (case.chain_of(each.event).frame for each in same)), None)


def _crash_around(case: Case, event: Event) -> Event:
    """The crash whose traceback or message this line is part of, or else the line itself."""
    crashes = (e for e in case.log_of(event).events if e.kind is Kind.CRASH and e.covers(event))
    return event if event.kind is Kind.CRASH else next(crashes, event)


def _on_the_failed(ranks: Ranks, suspects: Suspects) -> list[str]:
    count = len(ranks.failed)
    if count > 1 and 2 * count > ranks.count:
        many = f"All {count} ranks" if count == ranks.count else f"{count} of {ranks.count} ranks"
        return [advice("all_failed", count=many)]
    if not count or suspects.ranks != ranks.failed or not ranks.waiting:
        return []
    it, waiting = "it" if count == 1 else "them", len(ranks.waiting)
    others = f"The other {waiting} ranks" if waiting > 1 else name_ranks(ranks.waiting).capitalize()
    return [
        advice("others_waited", others=others, it=it),
        advice("few_failed", count="one rank" if count == 1 else f"{count} ranks", it=it),
    ]


def _on_a_banner(ranks: Ranks) -> list[str]:
    roots = ranks.attempt.facts("torchrun_root_cause")[:1]
    return [advice("banner_alone"), *(advice("banner_names_rank", **root) for root in roots)]


def _on_the_suspects(ranks: Ranks, suspects: Suspects) -> list[str]:
    notes = []
    if suspects.ranks and suspects.ranks != ranks.failed:
        notes.append(f"Look at {name_ranks(suspects.ranks)}: {suspects.why}.")
    elif len(ranks.silent) > 1 and len(ranks.waiting) > 1 and not ranks.failed:
        notes.append(advice("too_many_silent", count=len(ranks.silent)))
    if len(suspects.ranks) > 1 and (host := ranks.one_host(suspects.ranks)):
        notes.append(advice("one_host", host=host))
    return notes

"""Adding the line of an error table, such as the Xids', to an answer that names no sure cause.

This comes after the blame is settled, so a table never changes the failure or makes an answer sure.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from kbtool.answers import Answer, Result
from kbtool.diagnose.blame import Verdict
from kbtool.diagnose.case import Case
from kbtool.diagnose.model import Kind, Log
from kbtool.diagnose.outliving import says_finished
from kbtool.diagnose.related import closely_relevant
from kbtool.diagnose.standing import Standing
from kbtool.patterns import linked, pattern
from kbtool.search.codes import Meaning, codes_in
from kbtool.search.index import Index
from kbtool.search.rank import Ranked
from kbtool.search.results import code_result, result_for

MAX_TYPED_CHARACTERS = 600
_FITTING_WORDS = 4
_MANY_WORDS = 8
_MOST_LINES = 60
_MOST_CHARACTERS = 1000


def find_code(index: Index, case: Case, verdict: Verdict) -> Meaning | None:
    """The code in the failure, or else in what the launcher or the scheduler said of it."""
    is_typed = (
        not (case.from_log or any(chain.frame for chain in case.crashes))
        and sum(len(log.excerpt) for log in case.attempt.logs) <= MAX_TYPED_CHARACTERS
    )
    lines = list(dict.fromkeys(_telling_lines(case, verdict, is_typed)))[:_MOST_LINES]
    context = "\n".join(line[:_MOST_CHARACTERS] for line in lines)
    found = (
        code
        for line in lines
        for code in codes_in(index, line[:_MOST_CHARACTERS], context, is_typed)
        if not code.is_quiet or (is_typed and len(lines) == 1)
    )
    return next(found, None)


def with_code(index: Index, answer: Answer, code: Meaning, ranking: list[Ranked]) -> Answer:
    """The answer with the code's line, its cause's card and its family's.

    They come after the cards whose signatures matched. The family also comes after a card that
    holds most of the words, or many of them, of a text that says more than the code.
    """
    family = code_result(index, code)
    fitting = _fitting_better(ranking, family.id)

    def names_a_cause(result: Result) -> bool:
        is_vague = result.id in linked("banners", "endings")
        is_first = answer.confident and result is answer.results[0]
        return is_first or (bool(result.evidence) and result.status == "related" and not is_vague)

    others = [result for result in answer.results if result.id != family.id]
    ahead = [result for result in others if names_a_cause(result)]
    if code.card and index.has(code.card) and all(result.id != code.card for result in ahead):
        listed = (result for result in others if result.id == code.card and result.evidence)
        usual = replace(result_for(index, code.card), why=f"the usual cause of {code.name}")
        ahead.append(next(listed, usual))
    named = {result.id for result in ahead}
    ahead += [r for r in others[:1] if r.id not in named and (r.evidence or r.id in fitting)]
    named |= {result.id for result in ahead}
    results = (*ahead, family, *(result for result in others if result.id not in named))
    return replace(answer, results=results, code=code.summary)


def _fitting_better(ranking: list[Ranked], family: str) -> set[str]:
    """The cards that hold much of the text, unless the family answers more messages like it."""
    fitting = [each for each in closely_relevant(ranking) if len(each.words) >= _FITTING_WORDS]
    fitting += [each for each in ranking if len(each.words) >= _MANY_WORDS]
    least = next((each.learnt_share for each in ranking if each.id == family), 0.0)
    # Nothing is learnt about a group's own card.
    return {each.id for each in fitting if each.learnt_share >= least or not each.learnt_share}


def _telling_lines(case: Case, verdict: Verdict, is_typed: bool) -> Iterator[str]:
    event, candidate = verdict.event, verdict.candidate
    if verdict.is_sure:
        # A lost peer or a timeout leaves open what came before it.
        if candidate and candidate.standing is Standing.FOLLOW_ON:
            yield from (e.text for e in case.errors if e.kind is not Kind.BANNER)
        return
    if event:
        yield event.text
        chain = case.chain_of(event)
        yield from chain.message.split("\n")
        if event.kind is Kind.CRASH and (chain.frame or chain.is_mistake):
            # How the process then ended adds nothing to its own traceback.
            return
        if event.kind is Kind.BANNER and pattern("task_failed").search(event.text):
            # The launcher then signals the other tasks, which says nothing of why this one failed.
            return
    if is_typed:
        yield from (line for log in case.attempt.logs for line in log.lines)
        return
    leads = [each.event for each in case.standing(Standing.DOUBTFUL, Standing.LEAD)]
    for each in (*leads, *case.errors, *case.banners):
        if not (each.is_warning or each.was_handled or case.log_of(each).progress_after(each)):
            yield each.text
    for log in case.attempt.logs:
        yield from _after_the_work(log)


def _after_the_work(log: Log) -> list[str]:
    """The last lines of a log that follow all its work, where a scheduler adds its summary."""

    def is_idle(line: str) -> bool:
        is_work = pattern("progress").search(line) or pattern("recovery").search(line)
        return not (is_work or says_finished(line))

    lines = reversed(list(takewhile(is_idle, reversed(log.ending))))
    return [line for line in lines if not pattern("warning").search(line)]

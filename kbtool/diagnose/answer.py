"""Putting the verdict, the cards and the related reading together into one answer."""

from dataclasses import replace
from functools import cached_property

from kbtool.answers import Answer, Evidence, Result, Status
from kbtool.diagnose import related
from kbtool.diagnose.analysers.figures import Finding, read_figures
from kbtool.diagnose.blame import judge
from kbtool.diagnose.case import Case
from kbtool.diagnose.codes import find_code, with_code
from kbtool.diagnose.inquiry import Inquiry
from kbtool.diagnose.likeliest import Likeliest
from kbtool.diagnose.model import Attempt, Job, Kind
from kbtool.diagnose.quoting import evidence_for
from kbtool.diagnose.reading import Reading
from kbtool.diagnose.standing import Candidate, Standing
from kbtool.diagnose.where import locate
from kbtool.patterns import linked
from kbtool.search.index import Index
from kbtool.search.rank import Ranked, rank
from kbtool.search.results import result_for
from kbtool.text import place_in_log, safe_to_show

RELATED_RESULTS = 3
MOST_ERROR_LINES = 5
MOST_EARLIER_RUNS = 5

_WHY = {
    "certain": "a known message",
    "likely": "a known message, and this is its usual cause",
    "possible": "a message with several causes, and this is one",
}
_STATUS: dict[Standing, Status] = {
    Standing.CAUSE: "also",
    Standing.DOUBTFUL: "related",
    Standing.FOLLOW_ON: "follow-on",
    Standing.WARNING: "warning",
    Standing.LEAD: "related",
    Standing.RECOVERED: "recovered",
}


class Diagnosis:
    """The diagnosis of one attempt. `question` is a person's own words about it."""

    def __init__(
        self, index: Index, attempt: Attempt, site: str, from_log: bool = True, question: str = ""
    ) -> None:
        self._index, self._attempt, self._site, self._question = index, attempt, site, question
        self.case = Case(
            attempt, from_log, lambda: {each.id: each.word_score for each in self.ranking}
        )
        self.verdict = judge(self.case)

    @cached_property
    def ranking(self) -> list[Ranked]:
        text = f"{self._question}\n{related.telling_text(self._attempt)}".strip()
        return rank(self._index, text, self._site)

    @cached_property
    def where(self) -> Answer:
        """The answer without its cards."""
        return locate(self.case, self.verdict)

    @cached_property
    def _finding(self) -> Finding:
        """What the log's figures add to the verdict's card."""
        candidate = self.verdict.candidate
        found = candidate and read_figures(candidate.card, self._attempt, candidate.event)
        return found or Finding("")

    @property
    def cause(self) -> str | None:
        """The card that surely explains the failure, if one does."""
        candidate = self.verdict.candidate
        if candidate is None or not self.verdict.is_sure:
            return None
        return self._finding.points_to or candidate.card

    @cached_property
    def first_results(self) -> list[Result]:
        """The verdict's card, after any card that the log's figures fit better."""
        if self.verdict.candidate is None:
            return []
        first, better = self._result(self.verdict.candidate), self._finding.points_to
        status: Status = "cause" if self.verdict.is_sure else first.status
        notes = (safe_to_show(self._finding.note),) if self._finding.note else ()
        if better is None or better == first.id or not self._index.has(better):
            return [replace(first, status=status, notes=notes)]
        why = "the figures in a known message"
        result = result_for(self._index, better)
        leading = replace(result, status=status, why=why, evidence=first.evidence, notes=notes)
        return [leading, replace(first, status="related")]

    def answer(self, limit: int = RELATED_RESULTS) -> Answer:
        """`limit` bounds only the related reading."""
        results = {result.id: result for result in self.first_results}
        inquiry = Inquiry(self._index, self.case, self.verdict, self._site, lambda: self.ranking)
        for result in self._further_results(inquiry, limit):
            results.setdefault(result.id, result)
        ordered = Likeliest(inquiry).put_first(list(results.values()))
        is_sure = self.verdict.is_sure
        if ordered and not (self.case.from_log or self.case.candidates or self.case.errors):
            is_sure = related.answers_question(ordered[0], self.ranking)
        answer = replace(
            self.where, confident=is_sure, results=ordered, error_lines=self._error_lines()
        )
        if code := find_code(self._index, self.case, self.verdict):
            # A guide that shares a question's words is no sure answer about a code.
            answer = replace(answer, confident=self.verdict.is_sure)
            return with_code(self._index, answer, code, self.ranking)
        if is_sure or self.case.from_log:
            return answer
        return replace(answer, candidates=related.close_candidates(ordered, self.ranking))

    def _further_results(self, inquiry: Inquiry, limit: int) -> list[Result]:
        best: dict[str, Candidate] = {}
        for candidate in self.case.candidates:
            best.setdefault(candidate.card, candidate)
        leads = {card: each for card, each in best.items() if self._is_only_a_lead(each)}

        def results(*standings: Standing) -> list[Result]:
            listed = (each for card, each in best.items() if card not in leads)
            return [self._result(each) for each in listed if each.standing in standings]

        causes = results(Standing.CAUSE, Standing.DOUBTFUL)
        lesser = results(Standing.FOLLOW_ON, Standing.WARNING)
        event = self.verdict.event
        # For an error that no card knows, a card about it says more than the banner after it.
        is_open = bool(event and event.kind is not Kind.BANNER and not self.verdict.is_sure)
        named = len(causes) + len(lesser) * (not is_open)
        ranked = Reading(inquiry)
        reading = ranked.results({card: (each, self._result(each)) for card, each in leads.items()})
        reading = [each for each in reading if each.id in leads or each.id not in best]
        reading = reading[: max(limit - named, 2 if named else 0)]
        middle = [*reading, *lesser] if is_open else [*lesser, *reading]
        return [*causes, *middle, *results(Standing.RECOVERED)]

    def _is_only_a_lead(self, candidate: Candidate) -> bool:
        """Whether it may bear on a failure that no card is sure of, though not its own message."""
        event = self.verdict.event
        if self.verdict.is_sure or event is None or candidate.standing is Standing.LEAD:
            return candidate.standing is Standing.LEAD
        chain = self.case.chain_of(event)
        if candidate.standing is Standing.FOLLOW_ON:
            says_nothing = candidate.card in linked("banners", "endings")
            return not (says_nothing or chain.is_mistake or event.kind is Kind.BANNER)
        is_own = candidate.event is event or chain.covers(candidate.event)
        is_passed = candidate.is_set_up and event.kind is Kind.CRASH and not chain.is_mistake
        is_weak = is_passed or candidate.matcher.strength == "possible"
        return candidate.standing is Standing.DOUBTFUL and is_weak and not is_own

    def _result(self, candidate: Candidate) -> Result:
        return replace(
            result_for(self._index, candidate.card, candidate.matcher.section),
            status=_STATUS[candidate.standing],
            why=_WHY[candidate.matcher.strength],
            evidence=(evidence_for(self._attempt, candidate.event, candidate.position),),
        )

    def _error_lines(self) -> tuple[Evidence, ...]:
        """Errors that no card knows. With a sure follow-on error, those just above it."""
        errors = list(filter(self.case.is_unknown, self.case.errors))
        first, candidate = self.verdict.event, self.verdict.candidate
        if self.verdict.is_sure:
            is_follow_on = candidate and candidate.standing is Standing.FOLLOW_ON
            errors = [
                event
                for event in errors
                if first and is_follow_on and not event.is_warning and event.file == first.file
                if event.line < first.line and event.progress_at_last == first.progress_before
            ]
        errors.sort(key=lambda e: (e is not first, e.kind is not Kind.CRASH, e.is_warning))
        return tuple(evidence_for(self._attempt, event) for event in errors[:MOST_ERROR_LINES])


def answer_job(index: Index, job: Job, site: str) -> Answer:
    """The diagnosis of a job's last attempt, with a note on each earlier one."""
    answer = Diagnosis(index, job.last, site).answer()
    return replace(answer, notes=(*answer.notes, *earlier_runs(index, job, site)))


def earlier_runs(index: Index, job: Job, site: str) -> list[str]:
    earlier = job.attempts[:-1]
    if not earlier:
        return []
    start = place_in_log(job.last.logs[0].file, job.last.logs[0].first_line)
    notes = [f"This is the last of several runs. It starts at {start}."]
    for attempt in earlier[-MOST_EARLIER_RUNS:]:
        if failure := Diagnosis(index, attempt, site).where.failure:
            said = failure.text.partition("\n")[0][:160]
            notes.append(
                f"An earlier run ended at {place_in_log(failure.file, failure.line)}: {said}"
            )
    return notes

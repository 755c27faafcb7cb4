"""What the search for cards works from, where none may be sure. Each part is worked out once."""

from collections.abc import Callable
from functools import cached_property

from kbtool.diagnose.blame import Verdict
from kbtool.diagnose.case import Case
from kbtool.diagnose.model import Kind
from kbtool.diagnose.trouble import Trouble
from kbtool.search.index import Index
from kbtool.search.rank import Ranked, rank


class Inquiry:
    """A case and its verdict. `whole_ranking` is slow, so is called only when it is needed."""

    def __init__(
        self,
        index: Index,
        case: Case,
        verdict: Verdict,
        site: str,
        whole_ranking: Callable[[], list[Ranked]],
    ) -> None:
        self.index, self.case, self.verdict, self._site = index, case, verdict, site
        self.whole_ranking, self.trouble = whole_ranking, Trouble(case)
        # The failure, unless a card is sure of it.
        event = None if verdict.is_sure else verdict.event
        self.chain = case.chain_of(event) if event else None

    @property
    def speaks_for_itself(self) -> bool:
        """Whether the failure has a message of its own, in a log too long to be all about it."""
        chain = self.chain
        if not (chain and self.case.from_log) or self.trouble.is_paste:
            return False
        return chain.leader.kind is not Kind.BANNER and not chain.was_interrupted

    @cached_property
    def message_ranking(self) -> list[Ranked]:
        """The ranking for the failure's own message, without the log around it."""
        return rank(self.index, self.chain.message, self._site) if self.chain else []

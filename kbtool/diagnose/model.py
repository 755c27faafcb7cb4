"""A job as the readers understood it: its attempts, and what its ranks printed. No I/O."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from kbtool.answers import Frame
from kbtool.patterns import pattern
from kbtool.search.signatures import Matcher
from kbtool.text import normalise

# Numbers of progress lines. The last is more than Python's output buffer releases after a crash.
SOME_PROGRESS = 3
STEADY_PROGRESS = 20
SUSTAINED_PROGRESS = 200
# Lines this close belong to one report of one failure, so their order says little.
SAME_FAILURE_LINES = 12
# Room for the rest of a long message, and for what a scheduler appends.
LAST_STRETCH_LINES = 28
ENDING_LINES = 20

# What one pattern of facts.toml captured from one line, by the names of its groups.
Fact = dict[str, str]


class Kind(Enum):
    """What a line of a log is."""

    OUTPUT = auto()  # Ordinary output, though a card may know it.
    HEADER = auto()  # The first line of a Python traceback.
    FRAME = auto()  # A place in a traceback.
    SOURCE = auto()  # Quoted source code, which reports nothing.
    ERROR = auto()  # An error that a program may outlive.
    CRASH = auto()  # What a program prints as it dies: an exception, an abort or a usage error.
    BANNER = auto()  # A launcher or scheduler saying only that something has ended.


class Link(Enum):
    """How an exception relates to the one printed after it."""

    CAUSES = auto()  # "The above exception was the direct cause of ..."
    INTERRUPTED = auto()  # "During handling of the above exception ..."
    WRAPS = auto()  # It passes on the next, as a loader does for its worker.


@dataclass(frozen=True)
class Details:
    """What the lines around an error add to it."""

    # The whole message, which may run over several lines.
    message: str = ""
    # Outermost first.
    frames: tuple[Frame, ...] = ()
    lines_above: int = 0
    lines_below: int = 0
    # Whether the traceback shows that a handler printed it. None if it does not say.
    was_caught: bool | None = None
    # Whether Python says that it ended nothing.
    was_ignored: bool = False
    link: Link | None = None
    follows_link: bool = False
    # The last time stamp above it, for an error with none of its own.
    time_before: str = ""


@dataclass(eq=False)
class Event:
    """One message in one log, and its repeats. Ranks that print it alike share it."""

    # Events with the same key are one message.
    key: str
    kind: Kind
    file: str
    line: int
    text: str
    # Each signature that matches, and where in `text`.
    matches: tuple[tuple[Matcher, int], ...]
    rank: int | None
    host: str | None
    speaker: str
    is_warning: bool
    progress_before: int
    details: Details = Details()
    count: int = 0
    last_line: int = 0
    progress_at_last: int = 0
    # Whether the log says that the program dealt with it, by retrying or skipping.
    was_handled: bool = False
    # How often one process printed it again after more work.
    rounds: int = 0
    speakers: set[str] = field(default_factory=set)
    ranks: set[int] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)

    @property
    def message(self) -> str:
        return self.details.message or self.text

    def covers(self, other: "Event") -> bool:
        """Whether the other event, or its last repeat, is in this one's traceback or message."""
        above, below = self.details.lines_above, self.details.lines_below
        lines = other.line, other.last_line
        return other.file == self.file and any(-above <= n - self.line <= below for n in lines)


@dataclass(eq=False)
class Log:
    """What one file says of one attempt, in bounded memory however long the file is."""

    file: str
    # The rank whose own file this is, if its name says.
    rank: int | None = None
    first_line: int = 1
    last_line: int = 0
    events: list[Event] = field(default_factory=list)
    facts: dict[str, list[Fact]] = field(default_factory=dict)
    # The count of progress lines at its end. Only differences up to SUSTAINED_PROGRESS are exact.
    progress: int = 0
    # All of a short log. Of a long one, its two ends and the surroundings of its events.
    excerpt: bytes = b""

    @cached_property
    def lines(self) -> list[str]:
        """The excerpt's lines, normalised."""
        return _normalised(self.excerpt)

    @cached_property
    def ending(self) -> list[str]:
        return _normalised(b"\n".join(self.excerpt.rstrip().splitlines()[-ENDING_LINES:]))

    def progress_after(self, event: Event) -> int:
        return self.progress - event.progress_at_last

    def ends_near(self, event: Event) -> bool:
        return self.last_line - event.last_line - event.details.lines_below <= LAST_STRETCH_LINES


@dataclass(eq=False)
class Attempt:
    """One run of a job. `context` is other text that came with it, such as the job script."""

    logs: list[Log]
    context: str = ""

    @cached_property
    def text(self) -> str:
        """What a signature's `context` is looked for in."""
        return "\n".join([self.context, *(line for log in self.logs for line in log.lines)])

    @cached_property
    def events(self) -> list[Event]:
        return [event for log in self.logs for event in log.events]

    def facts(self, name: str) -> list[Fact]:
        return [fact for log in self.logs for fact in log.facts.get(name, ())]

    def repeats(self, event: Event) -> list[Event]:
        """The same message in each of the logs."""
        return self._by_key[event.key]

    def ranks_of(self, event: Event) -> set[int]:
        labelled = (each for each in self.repeats(event) if not self.names_only_a_task(each))
        return {rank for repeat in labelled for rank in repeat.ranks}

    def names_only_a_task(self, event: Event) -> bool:
        """Whether the line's number is that of srun's task, under which torchrun ran the ranks."""
        return bool(self._ran_torchrun and pattern("task").search(event.text))

    @cached_property
    def _ran_torchrun(self) -> bool:
        return bool(self.facts("torchrun_rank"))

    @cached_property
    def _by_key(self) -> dict[str, list[Event]]:
        grouped: dict[str, list[Event]] = {}
        for event in self.events:
            grouped.setdefault(event.key, []).append(event)
        return grouped


@dataclass(eq=False)
class Job:
    """A job's attempts, oldest first. A requeue or an appended run is a new attempt."""

    name: str
    attempts: list[Attempt]

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]


def _normalised(content: bytes) -> list[str]:
    lines = (normalise(line.decode(errors="ignore")) for line in content.splitlines())
    return [line for line in lines if line]

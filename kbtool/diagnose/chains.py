"""Exceptions that Python prints one after another as a single failure."""

from dataclasses import dataclass

from kbtool.answers import Frame
from kbtool.diagnose.model import SAME_FAILURE_LINES, Event, Kind, Link, Log
from kbtool.diagnose.readers.tracebacks import is_user_code
from kbtool.patterns import pattern

# Other ranks' output may come between two links.
_MOST_LINES_BETWEEN = 400


@dataclass(frozen=True)
class Chain:
    """An error, with the exceptions that it set off or that pass it on, in the order printed."""

    events: tuple[Event, ...]

    @property
    def leader(self) -> Event:
        """The one that best says what went wrong."""
        real = [event for event in self.events if event.details.link is not Link.WRAPS]
        for event in real[:-1]:
            # An exception caught in the very function that met it was probably expected.
            was_unexpected = event.details.link is Link.CAUSES or len(event.details.frames) > 1
            if was_unexpected and _user_frame(event):
                return event
        return (real or self.events)[-1]

    @property
    def frame(self) -> Frame | None:
        """The deepest frame in the user's own code."""
        return next(filter(None, map(_user_frame, (self.leader, *reversed(self.events)))), None)

    @property
    def message(self) -> str:
        """The leader's message, and then the others'."""
        return "\n".join(dict.fromkeys(event.message for event in (self.leader, *self.events)))

    @property
    def is_slip(self) -> bool:
        """Whether it is of a kind that nearly always means a mistake in a program."""
        return self._says("slip")

    @property
    def is_mistake(self) -> bool:
        """Whether a program or its input is the likely fault, rather than the machine."""
        return (
            any(map(self._says, ("slip", "bad_input", "bad_tensors"))) or self._was_raised_by_user
        )

    @property
    def is_plain_mistake(self) -> bool:
        """Whether it is a slip, or tensors that do not fit, which no fault of a machine causes."""
        return self.is_slip or self._says("bad_tensors")

    @property
    def was_interrupted(self) -> bool:
        """Whether a person stopped the program."""
        return bool(pattern("interrupted").search(self.leader.message))

    @property
    def is_own_code(self) -> bool:
        """Whether the mistake is probably in the user's program, and not in a library."""
        # A library's `__getattr__` only reports the name that its caller asked for.
        frames = [each for each in self.leader.details.frames if each.function != "__getattr__"]
        if not self.is_mistake or not frames:
            return self.is_slip
        was_given = not self.is_slip or pattern("failed_look_up").search(self.leader.message)
        return is_user_code(frames[-1]) or (self.frame is not None and bool(was_given))

    @property
    def _was_raised_by_user(self) -> bool:
        last = self.leader.details.frames[-1:]
        return any(is_user_code(f) and f.source.startswith(("raise ", "assert ")) for f in last)

    def _says(self, name: str) -> bool:
        return bool(pattern(name).search(self.leader.message.partition("\n")[0]))

    def covers(self, other: Event) -> bool:
        """Whether the other event is part of this failure's report."""
        last = self.events[-1]
        is_just_below = (
            other.file == last.file and 0 <= other.line - last.line <= SAME_FAILURE_LINES
        )
        is_addition = is_just_below and other.kind in (Kind.OUTPUT, Kind.ERROR)
        return any(event.covers(other) for event in self.events) or (
            is_addition and other.speaker == last.speaker and not self.is_slip
        )


def chains_in(log: Log) -> dict[Event, Chain]:
    """The chain of each crash in a log."""
    groups: list[list[Event]] = []
    open_groups: dict[str, list[Event]] = {}
    for event in (each for each in log.events if each.kind is Kind.CRASH):
        group = open_groups.pop(event.speaker, None)
        if group is None and event.speaker == "":
            # A worker's traceback loses its label inside the exception that passes it on.
            group = next(
                (g for g in open_groups.values() if g[-1].details.link is Link.WRAPS), None
            )
        if group and _continues(group[-1], event):
            group.append(event)
        else:
            groups.append(group := [event])
        if event.details.link:
            open_groups[event.speaker] = group
    return {event: chain for chain in map(Chain, map(tuple, groups)) for event in chain.events}


def _continues(last: Event, event: Event) -> bool:
    is_near = event.line - last.line <= _MOST_LINES_BETWEEN + event.details.lines_above
    if last.details.link is Link.WRAPS:
        # Ray names the exception that it passes on, and may print a whole object before it.
        return is_near or f"({event.message.partition(':')[0]})" in last.text
    return event.details.follows_link and is_near


def _user_frame(event: Event) -> Frame | None:
    return next(filter(is_user_code, reversed(event.details.frames)), None)

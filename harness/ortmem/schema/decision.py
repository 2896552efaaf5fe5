"""The decision table: from assessments to a verdict, and from verdicts to an exit status."""

from collections.abc import Sequence
from typing import Literal

from ortmem.schema.data import Data
from ortmem.schema.trial import Verdict
from ortmem.util.errors import Exit

State = Literal["grows", "level", "unknown", "failed"]
Reason = Literal[
    "unreadable",
    "unclear",
    "too-short",
    "unattributed",
    "warm-up-only",
    "time-limit",
    "memory-limit",
    "incident",
    "idle",
]

STEPS = "steps"
"""The subject of the assessment of the steps themselves, which alone can have `failed`."""


class Assessment(Data):
    """One source's answer about one thing."""

    subject: str
    """A meter, or `STEPS`."""
    state: State
    floor: float | None = None
    """If it is level: the most per step by which it could still be growing."""
    reason: Reason | None = None
    """Why it is unknown, or has failed."""
    is_accepted: bool = False
    """The user allows this growth."""


def decide(assessments: Sequence[Assessment], *, ending: Verdict | None = None, is_over_budget: bool) -> Verdict:
    """The first row that matches. `ending` is the verdict of a trial that did not run to its end."""
    states = {each.state for each in assessments if not each.is_accepted}
    rows: list[tuple[bool, Verdict]] = [
        (is_over_budget, "over-budget"),
        ("grows" in states, "leak"),
        ("failed" in states, "error"),
        ("unknown" in states, "inconclusive"),
        (any(each.state == "grows" for each in assessments), "leak"),  # one that is accepted
    ]
    return ending or next((verdict for matches, verdict in rows if matches), "clean")


def exit_status(unexpected: Sequence[Verdict], trials: int) -> Exit:
    """Of so many trials, given the verdicts of those that are neither clean nor expected."""
    if not unexpected:
        return Exit.OK
    unjudged = {"unsupported", "inconclusive"}
    if len(unexpected) == trials:  # beside trials that worked, an error is a finding
        unjudged.add("error")
    return Exit.UNMEASURED if unjudged.issuperset(unexpected) else Exit.FINDING

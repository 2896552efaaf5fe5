"""Two trials that do the same, and what `compare` and `--baseline` conclude from such pairs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ortmem.analysis.compare.changes import Change, ChangeKind
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.causes import Cause
from ortmem.schema.data import Data
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.util.errors import Exit

SEVERITY_STEPS = 1000
"""A leak is weighed against a higher peak by what it adds up to in this many steps, a long visit to a page."""


class Difference(Change):
    """One way in which a head differs from its base.

    The kind `level` is a peak or leak that fell. The kind `verdict` is a leak that both have.
    """

    source: str | None = None
    causes: list[Cause] = []
    details: list[str] = []
    severity: float = 0
    """Orders the regressions. For a leak or a peak: the extra bytes that the head holds after `SEVERITY_STEPS`."""


class Levels(Data):
    """A meter after the last step that both trials took, and at its peak until then."""

    trial: str
    title: str
    meter: str
    before: int
    after: int
    peak_before: int
    peak_after: int


class Curves(Data):
    """What a meter that leaks on either side has gained since warm-up, as `steps` and `gains`."""

    title: str
    meter: str
    base: dict[str, list[int]]
    head: dict[str, list[int]]


class Gap(Data):
    """A trial, or a part of one, that was not compared."""

    trial: str | None = None
    text: str
    blocks: bool = False
    """The head lacks a result that it should have, so the comparison cannot pass."""


class Origin(Data):
    """Where the base's or the head's results come from."""

    folder: str
    command: str | None = None
    date: str | None = None
    """When its first trial began, in UTC."""
    subjects: list[str] = []
    """What was measured: versions of ort-web, or applications with their version or commit."""

    @classmethod
    def of(cls, folder: str, command: str | None, records: Sequence[Record]) -> "Origin":
        dates = [str(record.environment["date"]) for record in records if "date" in record.environment]
        subjects = list(dict.fromkeys(map(_subject, records)))
        return cls(folder=folder, command=command, date=min(dates, default=None), subjects=subjects)


def _subject(record: Record) -> str:
    trial, running = record.trial, record.observed.running_ort_version
    if isinstance(trial, AppTrial):
        return f"{trial.subject} (ort-web {running})" if running and running not in trial.subject else trial.subject
    return f"ort-web {trial.subject}" if trial.host == "browser" else trial.subject


class Comparison(Data):
    compared_with: str
    base: Origin | None = None
    head: Origin | None = None
    pairs: int
    changes: list[Difference]
    known_leaks: list[Difference]
    levels: list[Levels] = []
    curves: list[Curves] = []
    not_compared: list[Gap]

    def of_kind(self, *kinds: ChangeKind) -> list[Difference]:
        return [change for change in self.changes if change.kind in kinds]

    def exit_status(self, records: Sequence[Record]) -> Exit:
        if self.of_kind("regression"):
            return Exit.FINDING
        return Exit.UNMEASURED if not self.pairs or any(gap.blocks for gap in self.not_compared) else Exit.OK


_RULES_WITH_EVERY_METER = 3
"""Results that earlier rules judged may lack a meter only because ortmem did not have it yet."""
_PATCH_RELEASE = re.compile(r"(\d+(?:\.\d+)+)\.\d+")
"""The last number of a version that has three or more."""


@dataclass(frozen=True)
class Pair:
    base: Record
    head: Record
    base_title: str
    head_title: str

    @property
    def browsers(self) -> list[str]:
        """The names of the two browsers, if they differ by more than a patch release."""
        names = [str(record.environment.get("browser")) for record in (self.base, self.head)]
        return names if len({_PATCH_RELEASE.sub(r"\1", name) for name in names}) > 1 else []

    def base_has(self, meter: str) -> bool:
        """False if the base was measured by an ortmem that did not have this meter yet."""
        return self.base.rules >= _RULES_WITH_EVERY_METER or meter in self.base.result.peak

    def can_compare_level(self, meter: str) -> bool:
        """False if the browsers differ and this meter's level depends on the browser. Leaks are always compared."""
        return self.base_has(meter) and not (self.browsers and METERS[meter].depends_on_the_browser)

    def difference(self, kind: ChangeKind, text: str, meter: str | None = None, **more: Any) -> Difference:
        return Difference(
            kind=kind, before=self.base_title, after=self.head_title, trial=self.head.id, meter=meter, text=text, **more
        )

    def place(self, source: str | None) -> str:
        script = self.head.observed.sources.get(source or "")
        if script:
            return f", in {source} ({script})"
        return f", in the {source}" if source in ("page", "renderer", "browser") else ""

"""Finds the two adjacent builds between which something changed, although some builds cannot be judged."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Protocol, Self

from pydantic import AfterValidator, Field, model_validator
from semver import Version

from ortmem.analysis.compare import folders, symptoms
from ortmem.analysis.compare.comparison import Difference
from ortmem.analysis.compare.symptoms import Side, Symptom, Tries
from ortmem.schema.app_trial import AppTrial, Built
from ortmem.schema.data import Data
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.schema.refs import ORT_WEB
from ortmem.util.errors import Exit

_Version = Annotated[str, AfterValidator(lambda text: text if is_a_commit(text) else str(Version.parse(text)))]
"""A version number, or the hash of a commit."""


class Measure(Protocol):
    async def __call__(self, version: str, repeat: int, steps: int | None = None) -> Record:
        """Measures a version, for the nth time counting from 0; with so many steps, if they are given."""


_TRIES = 3
"""The most measurements of one build where chance may decide, so that two of them can agree."""


class Stop(Data):
    version: _Version
    side: Side | None
    figure: str
    trials: Annotated[list[str], Field(min_length=1)]
    reason: str | None = None


class Bisection(Data):
    outcome: Literal["found", "no-difference", "unmeasured"]
    symptom: str | None = None
    good: _Version | None = None
    bad: _Version | None = None
    skipped: list[str] = []
    suspects: list[str] = []
    """The skipped builds between `good` and `bad`, any of which may be the first to differ."""
    swapped: bool = False
    """The build given as good had the finding, and the one given as bad had not."""
    doubt: str | None = None
    compare: str | None = None
    path: list[Stop] = []
    dates: dict[str, str] = {}
    """When each of the pair was published, where the source says."""
    reproduce: str | None = None
    both_leak: bool = False
    """The ends do not differ because both have about the same leak."""
    fixed_in: str | None = None
    """The release of ort-web in which ortmem's own table no longer has the newer build's leak."""
    follow_up: str | None = None
    """The command that measures what the search could not: later versions, or those between equal ends."""
    package: str | None = None
    """Of an application, whose versions these are."""
    commits: list[str] = []
    """The commits on the path, the oldest first. Empty for a search through versions."""
    subjects: dict[str, str] = {}
    changes: list[Difference] = []
    """Of an application: how the bad one of the pair differs from the good one."""
    locked: dict[str, tuple[str | None, str | None]] = {}
    """The packages whose versions differ in the pair's lock files, the older first."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(self.path) < 2:
            raise ValueError("the path lacks an end")
        if self.outcome == "found" and not {self.good, self.bad} <= {stop.version for stop in self.path}:
            raise ValueError("the pair is not on the path")
        if any(is_a_commit(stop.version) != (stop.version in self.commits) for stop in self.path):
            raise ValueError("the commits are not those of the path")
        return self

    def exit_status(self, records: Sequence[Record]) -> Exit:
        return {"found": Exit.OK, "no-difference": Exit.BAD_INPUT, "unmeasured": Exit.UNMEASURED}[self.outcome]

    @property
    def chronological(self) -> list[str]:
        return sorted(filter(None, (self.good, self.bad)), key=self.age)

    @property
    def ends(self) -> list[str]:
        """The two builds that the search began with, the older first."""
        return sorted((stop.version for stop in self.path[:2]), key=self.age)

    @property
    def versions_to_try(self) -> list[str]:
        """What `follow_up` should measure, as versions or ranges. Empty if the search has left nothing to ask."""
        if self.commits or self.doubt or self.outcome == "unmeasured":
            return []
        older, newer = self.chronological or self.ends
        if self.outcome == "no-difference" and not self.both_leak:
            return [f"{older}..{newer}"]
        if newer == self.good:
            return []
        return [newer, self.fixed_in] if self.fixed_in and self.package in (None, ORT_WEB) else [f"{newer}..latest"]

    def age(self, version: str) -> int | Version:
        return self.commits.index(version) if self.commits else Version.parse(version)

    def dated(self, dates: Mapping[str, str]) -> "Bisection":
        return self.replace(dates={name: dates[name] for name in self.chronological if name in dates})

    def figure(self, version: str) -> str:
        return next(stop.figure for stop in self.path if stop.version == version)


class Search:
    """Narrows positions 0 (good) to `count - 1` (bad) down to a good and a bad with none to try between."""

    def __init__(self, count: int) -> None:
        self.good, self.bad = 0, count - 1
        self._skipped: set[int] = set()

    def next(self) -> int | None:
        """The position to try, or None when the search is over."""
        untried = [position for position in range(self.good + 1, self.bad) if position not in self._skipped]
        return untried[len(untried) // 2] if untried else None

    def tell(self, position: int, side: Side | None) -> None:
        """Take in what a position turned out to be. None: it could not be judged."""
        if side == "good":
            self.good = position
        elif side == "bad":
            self.bad = position
        else:
            self._skipped.add(position)


async def bisect(
    versions: Sequence[str],
    measure: Measure,
    *,
    meter: str | None = None,
    budgets_only: bool = False,
    commits: Sequence[str] = (),
) -> Bisection:
    """Search `versions`, which run from the good one to the bad one, in either direction of time.

    With `meter`, for where its level crosses the midpoint of the ends'. Else for the bad end's finding.
    If they are commits, `commits` has them with the oldest first.
    """
    ends = [[await measure(version, 0)] for version in (versions[0], versions[-1])]

    def tell_apart() -> tuple[Symptom | None, bool]:
        good, bad = ends
        if meter:
            return symptoms.level_between(good, bad, meter), False
        found = symptoms.distinguish(good, bad, budgets_only=budgets_only)
        return (found, False) if found else (symptoms.distinguish(bad, good, budgets_only=budgets_only), True)

    symptom, swapped = tell_apart()
    if isinstance(symptom, symptoms.Leak):
        measure = _far_enough(measure, symptom.meter, ends[0 if swapped else 1][0])
        end = -1 if swapped else 0
        if ends[end][0].observed.is_ended_by_the_clock:
            ends[end] = [await measure(versions[end], 0)]
        symptom, swapped = tell_apart()
    described: Symptom | None = symptom or (symptoms.Level(meter, 0) if meter else None)
    for tries in ends:
        if (described and symptoms.is_noisy(described)) or symptoms.is_shaky(tries[0]):
            tries += [await measure(tries[0].build.version, repeat) for repeat in range(1, _TRIES)]
    symptom, swapped = tell_apart()
    if symptom is None:
        return _without_a_difference(ends, meter, commits)

    line = versions[::-1] if swapped else versions
    measured: list[Tries] = [*ends]
    search = Search(len(line))
    while (position := search.next()) is not None:
        measured.append(await _enough_tries(symptom, line[position], measure))
        search.tell(position, symptoms.side_of(symptom, measured[-1]))
    sides = [(tries, symptoms.side_of(symptom, tries)) for tries in measured]
    path = [_stop(symptom, tries, side, None if side else _why(symptoms.typical(tries))) for tries, side in sides]
    good, bad = line[search.good], line[search.bad]
    first_bad = next(symptoms.typical(tries) for tries in measured if tries[0].build.version == bad)
    return Bisection(
        outcome="found",
        symptom=symptom.name,
        good=good,
        bad=bad,
        skipped=[stop.version for stop in path if stop.side is None],
        suspects=sorted(line[search.good + 1 : search.bad], key=commits.index if commits else Version.parse),
        commits=_on(path, commits),
        swapped=swapped,
        fixed_in=_fixed_in(first_bad) if isinstance(symptom, symptoms.Leak) else None,
        doubt=symptom.doubt(measured) if isinstance(symptom, symptoms.Level) else None,
        compare=compare_url(good, bad)
        if ends[0][0].trial.labels().get("package", ORT_WEB) == ORT_WEB and not commits
        else None,
        path=path,
    )


def _far_enough(measure: Measure, meter: str, bad: Record) -> Measure:
    """Measure a build again, with more steps, if the time limit ended it before a rare leak could have shown."""
    needed = symptoms.steps_to_show(bad, meter)

    async def further(version: str, repeat: int, steps: int | None = None) -> Record:
        record = await measure(version, repeat, steps)
        is_too_brief = record.observed.is_ended_by_the_clock and record.result.steps < needed
        return await measure(version, repeat, bad.result.steps) if is_too_brief and not record.result.leaks else record

    return further


async def _enough_tries(symptom: Symptom, version: str, measure: Measure) -> Tries:
    """Measure a build once. If the result may be chance, repeat that until two tries agree."""
    tries = [await measure(version, 0)]
    if symptoms.is_shaky(tries[0]) or (symptoms.is_noisy(symptom) and symptom.side(tries[0])):
        while len(tries) < _TRIES and (len(tries) < 2 or symptoms.side_of(symptom, tries) is None):
            tries.append(await measure(version, len(tries)))
    return tries


def _stop(symptom: Symptom, tries: Tries, side: Side | None, reason: str | None) -> Stop:
    version, trials = tries[0].build.version, [each.id for each in tries]
    return Stop(version=version, side=side, figure=symptom.figure(tries), trials=trials, reason=reason)


def _without_a_difference(ends: Sequence[Tries], meter: str | None, commits: Sequence[str]) -> Bisection:
    path = []
    for tries in ends:
        record = symptoms.typical(tries)
        result = record.result
        followed = meter or next(iter(record.trial.budgets), None)
        usable = symptoms.level(record, meter) is not None if meter else symptoms.is_usable(record)
        described: Symptom = symptoms.Death(result.verdict)
        if followed:
            described = symptoms.Level(followed, 0)
        elif result.leaks:
            described = symptoms.Leak(next(iter(result.leaks)), 0)
        reason = None if usable else result.error or result.unmeasured.get(meter or "") or _why(record)
        path.append(_stop(described, tries, None, reason))
    if any(stop.reason for stop in path):
        return Bisection(outcome="unmeasured", path=path, commits=_on(path, commits))
    found = Bisection(outcome="no-difference", path=path, commits=_on(path, commits))
    records = {tries[0].build.version: symptoms.typical(tries) for tries in ends}
    if meter or any(record.trial.budgets or not record.result.leaks for record in records.values()):
        return found
    return found.replace(both_leak=True, fixed_in=_fixed_in(records[found.ends[-1]]))


def _fixed_in(record: Record) -> str | None:
    """The first release of ort-web without any of this trial's leaks, if ortmem's table has a fix for each."""
    result = record.result
    fixes = [each.figures.get("fixed_in") for each in result.finding_data if each.code == "known-leak"]
    leaks = [meter for meter in result.leaks if METERS[meter].count_of not in result.leaks]
    return max(map(str, fixes), key=Version.parse) if fixes and all(fixes) and len(fixes) >= len(leaks) else None


def _on(path: Sequence[Stop], commits: Sequence[str]) -> list[str]:
    return [commit for commit in commits if any(stop.version == commit for stop in path)]


def is_a_commit(label: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40,64}", label) is not None


def _why(record: Record) -> str:
    result = record.result
    return result.error or (result.findings[0] if result.verdict == "inconclusive" else "its tries do not show it")


def compare_url(one: str, other: str) -> str:
    """The upstream commits between two versions. A dev version ends in its commit, and a release is a tag."""
    ends = [
        version.rpartition("-")[2] if re.search(r"-dev\.\d+-[0-9a-f]{7,}$", version) else f"v{version}"
        for version in sorted((one, other), key=Version.parse)
    ]
    return f"https://github.com/microsoft/onnxruntime/compare/{'...'.join(ends)}"


def with_what_changed(found: Bisection, records: Sequence[Record]) -> Bisection:
    """For an application: the causes, levels and locked versions in which the pair differs."""
    by_id = {record.id: record for record in records}
    pair = [
        by_id.get(stop.trials[0]) for name in (found.good, found.bad) for stop in found.path if stop.version == name
    ]
    good, bad = pair or (None, None)
    if not (good and bad and isinstance(good.trial, AppTrial) and isinstance(bad.trial, AppTrial)):
        return found
    before, after = ((each.app.built or Built()).locked for each in (good.trial, bad.trial))
    before, after = (before, after) if found.chronological[0] == found.good else (after, before)
    locked = {
        name: (before.get(name), after.get(name))
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    }
    return found.replace(changes=folders.compare([good], [bad], "").changes, locked=locked)

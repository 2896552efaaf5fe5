"""What ortmem has measured of ort-web's releases. `make releases` writes the table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from pydantic import TypeAdapter
from semver import Version

from ortmem.analysis.causes.blame import RUNTIME, Leak
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema.data import Data
from ortmem.schema.record import Observed
from ortmem.schema.trial import Trial

TABLE = "releases.json"


class KnownLeak(Data):
    meter: str
    reason: str
    holder: str | None = None
    block_size: float | None = None
    """The mean, in bytes."""

    @classmethod
    def from_leak(cls, leak: Leak) -> "KnownLeak":
        is_global = leak.reason == "runtime" and leak.holder == "global" and leak.count
        size = round(leak.rate / (leak.count or 1)) if is_global else None
        return cls(meter=leak.meter, reason=leak.reason, holder="global" if is_global else None, block_size=size)

    def resembles(self, other: "KnownLeak") -> bool:
        """Whether two leaks are of the same kind, with block sizes within a factor of two."""
        sizes = sorted(each.block_size or 0 for each in (self, other))
        return (self.meter, self.reason, self.holder) == (other.meter, other.reason, other.holder) and (
            sizes[1] <= 2 * sizes[0]
        )


Table = dict[str, dict[str, list[KnownLeak]]]
"""By scenario, then by each release that ran it, oldest first."""


@dataclass(frozen=True)
class AffectedReleases:
    """The releases around one version that have one of its leaks."""

    scenario: str
    leak: KnownLeak
    first: str
    last: str
    fixed_in: str | None


@cache
def table() -> Table:
    return TypeAdapter(Table).validate_json(files(__package__).joinpath(TABLE).read_bytes())


def version_of(trial: Trial, observed: Observed) -> str | None:
    build = trial.measured_build
    version = None if build.sha256 else build.version or observed.running_ort_version
    return version if version and Version.is_valid(version) and trial.host == "browser" else None


def known_leaks(version: str) -> Iterator[AffectedReleases]:
    """A version that was not measured, such as a dev build, is given the leaks that both neighbouring releases have."""
    for scenario, row in table().items():
        releases = list(row)
        around = _around(version, releases)
        for leak in row[releases[around[0]]] if around else ():
            has_it = [any(leak.resembles(each) for each in row[release]) for release in releases]
            if not has_it[around[-1]]:
                continue
            first = max((index + 1 for index in range(around[0]) if not has_it[index]), default=0)
            fixed = next((index for index in range(around[-1], len(releases)) if not has_it[index]), None)
            last = releases[(fixed or len(releases)) - 1]
            yield AffectedReleases(scenario, leak, releases[first], last, None if fixed is None else releases[fixed])


def is_measured(version: str) -> bool:
    return Version.is_valid(version) and any(_around(version, list(row)) for row in table().values())


def history_of(leak: Leak, trial: Trial, evidence: Evidence) -> AffectedReleases | None:
    version, kind = version_of(trial, evidence.observed), KnownLeak.from_leak(leak)
    alike = (
        [each for each in known_leaks(version) if each.leak.resembles(kind)]
        if version and leak.owner == RUNTIME
        else []
    )
    return next((each for each in alike if each.scenario == trial.scenario), alike[0] if alike else None)


def _around(version: str, releases: list[str]) -> list[int]:
    if version in releases:
        return [releases.index(version)]
    older = sum(Version.parse(release) < Version.parse(version) for release in releases)
    return [older - 1, older] if 0 < older < len(releases) else []

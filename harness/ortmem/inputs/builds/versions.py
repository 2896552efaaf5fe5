"""Version specs, resolved against a list of published versions. Pure."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from semver import Version

from ortmem.schema.refs import ORT_WEB
from ortmem.util.errors import InputError

OLDEST = Version(1, 9, 0)

_MINOR = re.compile(r"\d{1,6}\.\d{1,6}")
_FORMS = "Give 1.22.0, 1.22, latest, dev, 1.13.1..1.22.0, all, a tarball or a dist folder."


@dataclass(frozen=True)
class Index:
    versions: list[str]
    tags: dict[str, str] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)
    package: str = ORT_WEB

    @property
    def title(self) -> str:
        return _title(self.package)

    def ordered(self, *, dev: bool) -> list[str]:
        """The supported versions in the order of the code's history, which is semver's."""
        parsed = sorted(Version.parse(text) for text in self.versions if Version.is_valid(text))
        if self.package != ORT_WEB:
            return [str(each) for each in parsed if dev or not each.prerelease]
        return [str(v) for v in parsed if v >= OLDEST and (not v.prerelease or (dev and is_dev(str(v))))]


class Source(ABC):
    key: str
    """Identifies this source's index in the cache."""

    @abstractmethod
    def index(self) -> Index: ...

    def guess(self, spec: str) -> str | None:
        return None


def is_dev(version: str) -> bool:
    return "-dev." in version


def normalise(spec: str) -> str:
    return re.sub(r"^(onnxruntime-web@)?(v(?=\d))?", "", spec.strip().lower())


def is_exact(spec: str) -> bool:
    return Version.is_valid(spec)


def is_range(spec: str) -> bool:
    return spec == "all" or ".." in spec


def _title(package: str) -> str:
    return "ort-web" if package == ORT_WEB else package


def check(spec: str, package: str = ORT_WEB) -> None:
    for end in map(normalise, spec.split("..", 1)):
        if not (is_exact(end) or _MINOR.fullmatch(end) or end in ("latest", "dev") or spec == "all"):
            raise InputError(f'"{spec}" is not a version of {_title(package)} or an existing path. {_FORMS}')
    if package == ORT_WEB and is_exact(spec) and Version.parse(spec) < OLDEST:
        raise InputError(f"ort-web {spec} is too old. ortmem measures {OLDEST} and later.")


def resolve(spec: str, index: Index, *, dev: bool = False) -> list[str]:
    check(spec, index.package)
    if not is_range(spec):
        return [_one(spec, index)]
    versions = index.ordered(dev=dev)
    if spec == "all":
        return versions or [_one("latest", index)]
    first, last = (_span(normalise(end), index) for end in spec.split("..", 1))
    low, high = min(first[0], last[0]), max(first[1], last[1])
    # An end that is a dev build was asked for by name.
    named = {str(end) for end in (low, high)} & set(index.versions)
    inside = sorted({v for v in versions if low <= Version.parse(v) <= high} | named, key=Version.parse)
    if not inside:
        raise InputError(f"No {index.title} release lies in {spec}. {_nearest(low, index)}")
    return inside[::-1] if first[0] > last[1] else inside


def _span(end: str, index: Index) -> tuple[Version, Version]:
    if _MINOR.fullmatch(end):
        major, minor = map(int, end.split("."))
        return Version(major, minor, 0), Version(major, minor, 999_999)
    version = Version.parse(end if is_exact(end) else _one(end, index))
    return version, version


def _one(spec: str, index: Index) -> str:
    releases = index.ordered(dev=False)
    if spec in index.versions:
        return spec
    if spec in index.tags:
        return index.tags[spec]
    if spec in ("latest", "dev"):
        # A mirror may have the builds without their tag.
        found = releases if spec == "latest" else [v for v in index.ordered(dev=True) if is_dev(v)]
        if not found:
            raise InputError(f'No {index.title} version is published as "{spec}" here. Name an exact version.')
        return found[-1]
    if patches := [version for version in releases if version.startswith(f"{spec}.")]:
        return patches[-1]
    raise InputError(f"{index.title} {spec} is not published. {_nearest(_span(spec, index)[0], index)}")


def _nearest(wanted: Version, index: Index) -> str:
    versions: Sequence[str] = index.ordered(dev=bool(wanted.prerelease))
    below = [version for version in versions if Version.parse(version) < wanted][-1:]
    above = [version for version in versions if Version.parse(version) > wanted][:1]
    return f"Nearest: {' and '.join(below + above)}." if below or above else "No version is."

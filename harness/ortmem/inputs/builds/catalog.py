"""From what the user typed after `--ort` to builds, asking the network as little as possible."""

import hashlib
import json
import os
import re
import shutil
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ortmem.inputs.builds import cdn, quirks, tarball, versions
from ortmem.inputs.builds.npm import Npm
from ortmem.inputs.builds.versions import Index, Source
from ortmem.schema.data import short_hash
from ortmem.schema.refs import BuildRef
from ortmem.util import cache
from ortmem.util.cache import cache_root
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.files import sha256, user_path, write_text

_INDEX_FRESH_S = 600


def default_source() -> Npm | cdn.Cdn:
    program = shutil.which("npm")
    return Npm(program) if program else cdn.Cdn(cdn.default_base())


class Catalog:
    """Resolves specs. With `cdn_base`, to builds that the page loads straight from that CDN."""

    def __init__(
        self, cdn_base: str | None = None, warn: Callable[[str], None] = warnings.warn, source: Source | None = None
    ) -> None:
        self.is_direct, self.warn = cdn_base is not None, warn
        self._source = source or (default_source() if cdn_base is None else cdn.Cdn(cdn_base))
        name = short_hash(self._source.key)[:12]
        self._index_file = cache_root() / "index" / f"{name}.json"
        self._live: Index | None = None

    def resolve(self, spec: str | Path, *, dev: bool = False) -> list[BuildRef]:
        text = versions.normalise(str(spec))
        if isinstance(spec, Path) or _is_path(spec, text):
            return [self._local(user_path(spec))]
        versions.check(text)
        return [self.published(version) for version in self._versions(text, dev=dev)]

    def line(self, first: str, last: str, *, dev: bool = False) -> list[str]:
        """The published versions from one to another, both included, in either direction of time."""
        ends = []
        for spec in (first, last):
            text = versions.normalise(spec)
            if _is_path(spec, text) or versions.is_range(text):
                raise InputError(f'Each end must be one published version, and "{spec}" is not.')
            versions.check(text)
            ends += self._versions(text, dev=dev)
        if ends[0] == ends[1]:
            raise InputError(f"Both ends are {ends[0]}. Give two different versions.")
        found = self._versions("..".join(ends), dev=dev)
        return [ends[0], *(version for version in found if version not in ends), ends[1]]

    @property
    def dates(self) -> dict[str, str]:
        return self._live.dates if self._live else {}

    def published(self, version: str) -> BuildRef:
        if self.is_direct and isinstance(self._source, cdn.Cdn):
            return BuildRef(version=version, kind="cdn", cdn=self._source.key, cdn_login=self._source.login)
        return BuildRef(version=version, kind="published")

    def index(self) -> Index:
        if self._live is None:
            self._live = self._source.index()
            with suppress(OSError):
                write_text(self._index_file, json.dumps(asdict(self._live)))
        return self._live

    def _local(self, path: Path) -> BuildRef:
        if self.is_direct:
            raise InputError(f"--cdn loads published versions, and {path} is a path. Drop one of them.")
        return _local(path)

    def _at_hand(self) -> list[str]:
        return [] if self.is_direct else cache.names("builds")

    def _versions(self, spec: str, *, dev: bool) -> list[str]:
        if versions.is_exact(spec) and spec in self._at_hand():
            return [spec]
        if not versions.is_range(spec) and (recent := self._recent_index()):
            with suppress(InputError):  # it may have been published since
                return versions.resolve(spec, recent, dev=dev)
        try:
            return versions.resolve(spec, self.index(), dev=dev)
        except UnavailableError as offline:
            with suppress(UnavailableError):
                if not versions.is_range(spec) and (guessed := self._source.guess(spec)):
                    return [guessed]
            try:
                found = versions.resolve(spec, Index(self._at_hand()), dev=dev)
            except InputError:
                raise offline from None
            self.warn(f'{offline} Taking "{spec}" from the cache: {", ".join(found)}.')
            return found

    def _recent_index(self) -> Index | None:
        with suppress(OSError, ValueError, TypeError):
            if time.time() - self._index_file.stat().st_mtime < _INDEX_FRESH_S:
                return Index(**json.loads(self._index_file.read_bytes()))
        return None


def _is_path(spec: str, normalised: str) -> bool:
    """Whether a spec is a path. A version wins over a folder of the same name, which can be written with `./`."""
    try:
        versions.check(normalised)
    except InputError:
        return bool(re.search(r"[/\\]|\.tgz$|\.tar(\.gz)?$", spec)) or (bool(spec) and os.path.exists(spec))  # noqa: PTH110 (Path's raises on a long name)
    return False


def _local(path: Path) -> BuildRef:
    path = path.absolute()
    if path.is_file():
        return BuildRef(version=tarball.version_of(path), kind="tarball", path=str(path), sha256=sha256(path))
    if not path.is_dir():
        raise InputError(f"There is no ort-web tarball or folder at {path}.")
    dist = user_path(path / "dist") if (path / "dist").is_dir() else path
    names = quirks.served([file.name for file in dist.iterdir() if file.is_file()])
    scripts = [name for bundle in quirks.BUNDLE_STEMS if (name := quirks.bundle_file(bundle, "js", names))]
    if not scripts or not any(name.endswith(".wasm") for name in names):
        raise InputError(f"{dist} is not an ort-web dist folder: it needs ort.min.js and the .wasm files.")
    digest = hashlib.sha256("".join(name + sha256(user_path(dist / name)) for name in names).encode()).hexdigest()
    return BuildRef(version=_folder_version(dist / scripts[0]), kind="folder", path=str(dist), sha256=digest)


def _folder_version(script: Path) -> str:
    manifest = script.parent.parent / "package.json"
    if manifest.is_file() and (version := tarball.manifest_version(manifest.read_bytes())):
        return version
    banner = re.search(rb"ONNX Runtime Web v([\w.-]+)", script.read_bytes())
    return banner[1].decode() if banner else "local"

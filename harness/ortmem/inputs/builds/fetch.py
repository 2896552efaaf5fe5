"""From a reference to a build that can be served."""

import json
from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.builds import cdn, quirks, tarball
from ortmem.inputs.builds.catalog import default_source
from ortmem.inputs.wasm import binary as wasm
from ortmem.schema.data import short_hash
from ortmem.schema.refs import BuildRef
from ortmem.schema.trial import Bundle
from ortmem.util import cache, net
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.units import MIB

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Build:
    files: list[str]
    source: str
    integrity: str | None = None
    folder: Path | None = None
    url: str | None = None

    def declared_maximum(self, name: str) -> int | None:
        try:
            with (self.folder / name).open("rb") if self.folder else net.get_start(f"{self.url}{name}", MIB) as stream:
                return wasm.declared_maximum(stream)
        except (OSError, net.HttpError, wasm.WasmError):
            return None


def fetch(ref: BuildRef, bundle: Bundle) -> Build:
    """A build, downloaded or unpacked first if the cache lacks it. Blocks."""
    # A page cannot give a CDN a password, so such a build is downloaded and served like any other.
    if ref.cdn and not ref.cdn_login:
        dist = cdn.Cdn(ref.cdn).dist_url(ref.version)
        scripts = [f"{quirks.BUNDLE_STEMS[bundle]}.min.{ending}" for ending in ("js", "mjs")]
        return Build(cdn.existing(dist, scripts), "cdn", url=dist)
    if ref.path and ref.kind == "folder":
        names = [file.name for file in Path(ref.path).glob("*") if file.is_file()]
        return Build(quirks.served(names), "folder", f"sha256 {ref.sha256}", Path(ref.path))
    name = f"tarball-{ref.sha256[:16]}" if ref.sha256 else ref.version
    if ref.cdn:
        name = f"cdn-{short_hash(ref.cdn)[:12]}-{ref.version}"
    folder = cache.ensure("builds", name, lambda staging: _fill(ref, staging), _is_whole)
    manifest = json.loads((folder / _MANIFEST).read_bytes())
    return Build(list(manifest["sizes"]), manifest["source"], manifest["integrity"], folder)


def source_maps(ref: BuildRef) -> Path | None:
    """A folder with a build's source maps, unless they cannot be had. Only a profile needs them. Blocks."""
    if ref.path and ref.kind == "folder":
        return Path(ref.path)

    def fill(staging: Path) -> None:
        if ref.path:
            tarball.unpack(Path(ref.path), staging, quirks.source_maps)
        else:
            source = default_source()
            source.index()  # fails at once when offline, where a download would keep trying
            source.download(ref.version, staging, quirks.source_maps)

    try:
        return cache.ensure("profiling", f"maps-{ref.sha256[:16] if ref.sha256 else ref.version}", fill)
    except UnavailableError:
        return None


def _fill(ref: BuildRef, staging: Path) -> None:
    if ref.path:
        tarball.unpack(Path(ref.path), staging)
        origin, integrity = "tarball", f"sha256 {ref.sha256}"
    else:
        source = cdn.Cdn(ref.cdn.replace("://", f"://{ref.cdn_login}@", 1)) if ref.cdn else default_source()
        origin, integrity = source.name, source.download(ref.version, staging)
    failure = InputError if ref.path else UnavailableError
    binaries = sorted(staging.glob("*.wasm"))
    if not binaries:
        raise failure(f"{ref.path or f'ort-web {ref.version}'} has no .wasm file in its dist folder.")
    for binary in binaries:
        try:
            with binary.open("rb") as file:
                wasm.check_whole(file)
        except wasm.WasmError as error:
            raise failure(f"{binary.name} of ort-web {ref.version} is damaged: {error}.") from error
    sizes = {file.name: file.stat().st_size for file in sorted(staging.iterdir())}
    (staging / _MANIFEST).write_text(
        json.dumps({"source": origin, "integrity": integrity, "sizes": sizes}), encoding="utf-8"
    )


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / _MANIFEST).read_bytes())["sizes"]
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError, KeyError):
        return False

"""Unpacking an npm tarball. Only regular files with known names come out, so no path can escape."""

import json
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from ortmem.inputs.builds import quirks
from ortmem.schema.refs import ORT_WEB
from ortmem.util.errors import InputError
from ortmem.util.units import GIB, MIB

_MAX_UNPACKED = 2 * GIB


def version_of(tarball: Path, package: str = ORT_WEB) -> str:
    with _opened(tarball) as archive:
        for member in archive:
            is_manifest = PurePosixPath(member.name).parts[1:] == ("package.json",)
            if is_manifest and member.isfile() and (file := archive.extractfile(member)):
                if version := manifest_version(file.read(MIB), package):
                    return version
                break
    raise InputError(f"{tarball} is not a package of {package}. Make one with `npm pack`.")


def manifest_version(manifest: bytes, package: str = ORT_WEB) -> str | None:
    try:
        about = json.loads(manifest)
        return str(about["version"]) if about["name"].endswith(package) else None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def unpack(tarball: Path, target: Path, pick: quirks.Pick = quirks.served) -> None:
    with _opened(tarball) as archive:
        members = {
            path.name: member
            for member in archive
            if member.isfile() and (path := PurePosixPath(member.name)).parts[1:-1] == ("dist",)
        }
        # In the archive's order, since a compressed stream is slow to rewind.
        wanted = sorted(pick(members), key=lambda name: members[name].offset)
        if sum(members[name].size for name in wanted) > _MAX_UNPACKED:
            raise InputError(f"{tarball} unpacks to over 2 GiB, which no ort-web package does.")
        for name in wanted:
            if source := archive.extractfile(members[name]):
                with (target / name).open("wb") as file:
                    shutil.copyfileobj(source, file, MIB)


@contextmanager
def _opened(tarball: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(tarball) as archive:
            yield archive
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{tarball} is not a whole npm tarball. Download or pack it again.") from error

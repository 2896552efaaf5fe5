"""Builds in the cache. What a build made is stored by its content, so a later build never changes what is served."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from ortmem.schema.app_trial import Built
from ortmem.schema.data import Data, short_hash
from ortmem.util import cache
from ortmem.util.files import sha256

LOG = "build.log"
_RECORD = "build.json"


class StoredBuild(Data):
    built: Built
    began: float
    site: str | None = None
    """The cache's entry with the files. A failed build has none."""
    doubt: str | None = None
    """Why the same inputs could give another build."""
    has_new_dependencies: bool = False

    def began_after(self, moment: float) -> bool:
        return moment <= self.began <= time.time()


def find(key: str) -> StoredBuild | None:
    with suppress(OSError, ValueError):  # there is none, or it is damaged
        found = StoredBuild.model_validate_json((cache.folder("applications", key) / _RECORD).read_bytes())
        return found if not found.site or (cache.folder("applications", found.site) / "site").is_dir() else None
    return None


def keep(key: str, build: StoredBuild, log: str) -> None:
    def fill(staging: Path) -> None:
        (staging / _RECORD).write_text(build.model_dump_json(), encoding="utf-8")
        (staging / LOG).write_text(log, encoding="utf-8")

    cache.ensure("applications", key, fill, lambda _: False)


def keep_site(folder: Path, scratch: Path) -> str:
    """Gives the name of its entry. `scratch` is on the cache's disk."""
    try:
        site = shutil.copytree(folder, scratch / "site", ignore=_not_served)
    except shutil.Error as error:  # it lists the reason for each file
        raise OSError(error.args[0][0][2].partition(":")[0].rpartition("] ")[2]) from error
    hashes = {file.relative_to(site).as_posix(): sha256(file) for file in site.rglob("*") if file.is_file()}
    name = f"site-{short_hash(hashes)}"
    cache.ensure("applications", name, lambda staging: site.rename(staging / "site"), lambda at: (at / "site").is_dir())
    return name


def places(key: str, build: StoredBuild) -> tuple[Path, Path]:
    """The paths of a build's files and its log. Both are marked as used in the cache."""
    entry, site = (cache.use("applications", name) for name in (key, build.site or key))
    return site / "site", entry / LOG


def _not_served(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name == ".git" or not Path(folder, name).exists()]

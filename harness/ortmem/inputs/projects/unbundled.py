"""Whether a browser can run a folder's scripts without a bundler."""

import re
from pathlib import Path
from urllib.parse import unquote

from ortmem.inputs.extension import Manifest
from ortmem.inputs.hosting import PageLinks
from ortmem.inputs.projects.manifests import read_text

_IMPORT = re.compile(r"""^(?:import|export)\s+(?:[\w$*,{}\s]+\s+from\s*)?["']([^"'\n]+)["']""", re.MULTILINE)
_ELSEWHERE = re.compile(r"\w+:|//")
_LOADABLE = (".js", ".mjs", ".cjs", ".json")


def page_runs(page: Path, root: Path) -> bool:
    scripts = PageLinks(page).scripts
    has_import_map = any(each.get("type") == "importmap" for each in scripts)
    # A classic script that is missing may be one that the page can do without, but not if all of them are.
    files = {
        _file(src, page, root): each.get("type")
        for each in scripts
        if (src := each.get("src")) and not _ELSEWHERE.match(src)
    }
    needed = [file for file, kind in files.items() if kind == "module" or not any(map(Path.is_file, files))]
    return _can_load(needed, root, has_import_map=has_import_map)


def extension_runs(folder: Path) -> bool:
    manifest = Manifest(folder)
    page = manifest.page and _file(manifest.page, folder / "_", folder)
    scripts = [_file(name, folder / "_", folder) for name in manifest.scripts]
    return _can_load(scripts, folder) and (not page or (page.is_file() and page_runs(page, folder)))


def _can_load(scripts: list[Path], root: Path, *, has_import_map: bool = False) -> bool:
    """With all that they import."""
    waiting, seen = list(scripts), set(scripts)
    while waiting:
        script = waiting.pop()
        if script.suffix not in _LOADABLE or not script.is_file():
            return False
        for name in _IMPORT.findall(read_text(script)):
            if name.startswith(("./", "../", "/")) and not _ELSEWHERE.match(name):
                waiting += {_file(name, script, root)} - seen
                seen.update(waiting)
            elif not (has_import_map or _ELSEWHERE.match(name)):
                return False
    return True


def _file(address: str, beside: Path, root: Path) -> Path:
    path = unquote(re.split("[?#]", address)[0])
    return ((root / path.lstrip("/")) if path.startswith("/") else beside.parent / path).resolve()

"""Turns on source maps in the copy of a Next.js project. Every other bundler has a flag for that."""

import re
from pathlib import Path

from ortmem.inputs.projects.manifests import MANIFEST, has_dependency, read_manifest, read_text

CONFIGS = ("next.config.js", "next.config.mjs", "next.config.ts", "next.config.mts")
_SETTING = "productionBrowserSourceMaps"
_EXPORT = re.compile(r"^export default(?!\s+(async\s+)?function\s+\w)", re.MULTILINE)
_WITH_MAPS = (
    "async (...given) => "
    f'({{ ...(await (typeof ortmemConfig === "function" ? ortmemConfig(...given) : ortmemConfig)), {_SETTING}: true }})'
)


def turn_on(folder: Path) -> None:
    """A project that has the setting keeps it, and so does one whose configuration is exported in an unusual way."""
    if not ((folder / MANIFEST).is_file() and has_dependency(read_manifest(folder / MANIFEST), "next")):
        return
    config = next((folder / name for name in CONFIGS if (folder / name).is_file()), folder / CONFIGS[1])
    text = read_text(config) if config.is_file() else "export default {};"
    if _SETTING in text:
        return
    if len(_EXPORT.findall(text)) == 1:
        text = f"{_EXPORT.sub('const ortmemConfig =', text)}\n;export default {_WITH_MAPS};\n"
    elif re.search(r"^module\.exports\s*=", text, re.MULTILINE):
        text = f"{text}\n;const ortmemConfig = module.exports;\nmodule.exports = {_WITH_MAPS};\n"
    else:
        return
    config.unlink(missing_ok=True)  # it may be a link to a file of the user's
    config.write_text(f"/* eslint-disable */\n// @ts-nocheck\n{text}", encoding="utf-8")

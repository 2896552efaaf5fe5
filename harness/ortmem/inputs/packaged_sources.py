"""The sources of a bundle that are a package's, though their paths have no node_modules.

A bundler follows a package's own source map, whose paths are those of the machine that built the package.
"""

import re
from collections.abc import Mapping

from ortmem.schema.refs import ORT_WEB

_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]""")
_IN_A_NAMESPACE = re.compile(r"webpack://((?:@[^/]+/)?[^/]+)/(?:\./)?(.+)")
_OUTSIDE = re.compile(r"(?:webpack://[^/]*/)?(?:\.\./)+(?:packages/)?([^/]+)/(.+)")
_BANNER = re.compile(r"\s*/\*[*!]?[\s*]*@license\b")


def installed_paths(contents: Mapping[str, str]) -> dict[str, str]:
    """For each source that belongs to a package, the path that it would have under node_modules."""
    return _of_webpack_builds(contents) | _of_imported_packages(contents)


def _of_webpack_builds(contents: Mapping[str, str]) -> dict[str, str]:
    """Create React App turns `webpack://NAME/` into `../NAME/`. Only a built package has webpack's runtime there."""
    outside = {name: found for name in contents if (found := _OUTSIDE.fullmatch(name))}
    built = {found[1] for found in outside.values() if found[2].startswith("webpack/bootstrap")} - {"node_modules"}
    return {
        name: f"node_modules/{ORT_WEB if found[1] == 'ort' else found[1]}/{found[2]}"
        for name, found in outside.items()
        if found[1] in built
    }


def _of_imported_packages(contents: Mapping[str, str]) -> dict[str, str]:
    """Find the sources whose path names a package, if some other source imports that package by name."""
    claims = {name: claim for name, text in contents.items() if (claim := _claim(name, text))}
    if not claims:
        return {}
    imported: dict[str, str] = {}
    for name, text in contents.items():
        namespace = _IN_A_NAMESPACE.fullmatch(name)
        own = namespace[1] if namespace else None
        for package in _IMPORT.findall(text):
            # An application may import itself by its name, or share that with what one of its packages imports.
            if package != own:
                imported[package] = package
                imported.setdefault(package.rpartition("/")[2], package)
    return {
        name: f"node_modules/{imported[folder]}/{rest}"
        for name, (folder, rest) in claims.items()
        if folder in imported and (imported[folder] == folder or _OUTSIDE.fullmatch(name))
    }


def _claim(name: str, text: str) -> tuple[str, str] | None:
    """Guess the name of a source's package, and the source's path inside that package."""
    if "node_modules/" in name:
        return None
    if outside := _OUTSIDE.fullmatch(name):
        # A package of the user's own workspace has the same kind of path and import, but seldom has a licence banner.
        return (outside[1], outside[2]) if _BANNER.match(text) else None
    # Webpack names its sources after the package that it built.
    inside = _IN_A_NAMESPACE.fullmatch(name)
    return (inside[1], inside[2]) if inside else None

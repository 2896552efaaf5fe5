"""Recognises a project's root, and says how to build and serve it, with source maps.

A configuration is a program, and ortmem does not run it: it reads a setting only where that is a plain string.
"""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs import extension
from ortmem.inputs.hosting import INDEX, PageLinks
from ortmem.inputs.projects import managers, next_maps, unbundled
from ortmem.inputs.projects.manifests import MANIFEST, has_dependency, read_manifest, read_text, table
from ortmem.util.errors import InputError
from ortmem.util.files import user_path
from ortmem.util.system import shell_join
from ortmem.util.text import Json

_PORT = 4390
"""Not a framework's own, at which the user's development server may be running."""
_ORIGIN = f"http://localhost:{_PORT}"
_COMMENT = re.compile(r"^\s*(//.*|/\*(?s:.*?)\*/)", re.MULTILINE)
_STRING = re.compile(r"""["'`]([^"'`$]*)["'`]""")
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|\([^)\n]*\)|[^,}\n])*"""


@dataclass(frozen=True)
class Setup:
    """The flags with which `ortmem app` measures a project."""

    title: str
    app: str
    build: str | None
    serve: str | None = None
    isolate: bool = False

    @property
    def flags(self) -> Json:
        """All but `app`."""
        return {name: value for name in ("build", "serve", "isolate") if (value := getattr(self, name))}


class UnbuiltError(InputError):
    def __init__(self, folder: Path, setup: Setup) -> None:
        self.folder, self.setup = folder, setup
        flags = [word for name, value in setup.flags.items() for word in (f"--{name}", value) if word is not True]
        super().__init__(self.with_command(shell_join(["ortmem", "app", setup.app, *flags])))

    def with_command(self, command: str) -> str:
        is_here = self.folder.samefile(Path())
        lines = [
            f"{'This folder' if is_here else self.folder} is the root of {self.setup.title}, which a browser cannot "
            f"run as it is. Have ortmem {'serve' if self.setup.build is None else 'build'} it:",
            *([] if is_here else [f"  {shell_join(['cd', str(self.folder)])}"]),
            f"  {command}",
            "`ortmem init` with your step, in that folder, writes the same into ortmem.toml.",
        ]
        return "\n".join(lines)


class _Root:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_manifest(folder / MANIFEST)
        self.build_script = str(table(self.manifest, "scripts").get("build", ""))

    def has(self, package: str) -> bool:
        return has_dependency(self.manifest, package)

    def config(self, *patterns: str) -> str:
        """The text of these files, without comments."""
        files = [file for pattern in patterns for file in sorted(self.folder.glob(pattern)) if file.is_file()]
        return _COMMENT.sub("", "\n".join(map(read_text, files)))

    def option(self, *names: str) -> str | None:
        """The value that the build script gives a flag."""
        found = re.search(rf"(?:{'|'.join(names)})[ =]+['\"]?([\w./-]+)", self.build_script)
        return found[1] if found else None

    def build(self, program: str, flags: str = "") -> str:
        """The project's own script, with `flags` if it ends by running `program`."""
        if not self.build_script:
            return f"{program} {flags}".strip()
        manager = managers.manager_of(managers.root_of(self.folder.resolve())).name
        last = re.split(r"&&|\|\||[;|]", self.build_script)[-1]
        takes_flags = re.search(rf"(^|\s){program.partition(' ')[0]}(-cli)?(\s|$)", last) or "{@}" in last
        more = f"{' --' if manager == 'npm' else ''} {flags}" if flags and takes_flags else ""
        return f"{manager} run build{more}"


def _strings(config: str, key: str) -> list[str]:
    """The strings in the value of a setting, such as `resolve(__dirname, "build", "web")`."""
    found = re.search(rf"""(?<![\w$.]){key}["']?\s*[:=]\s*({_VALUE})""", config)
    return _STRING.findall(found[1]) if found else []


def _folder(config: str, key: str, default: str) -> str:
    return posixpath.normpath("/".join(_strings(config, key)).lstrip("/") or default)


def _url(config: str, key: str) -> str:
    """Under the base path that a setting names."""
    return _ORIGIN + next((path for path in _strings(config, key) if path.startswith("/")), "/")


def _isolates(config: str) -> bool:
    return "cross-origin-embedder-policy" in config.lower()


def _next(root: _Root) -> Setup:
    config, build = root.config(*next_maps.CONFIGS), root.build("next build")
    if _strings(config, "output") == ["export"]:
        return Setup("a Next.js project", _folder(config, "distDir", "out"), build, isolate=_isolates(config))
    return Setup("a Next.js project", _url(config, "basePath"), build, f"next start --port {_PORT}")


def _sveltekit(root: _Root) -> Setup:
    """Vite's preview serves what any adapter has built."""
    url, build = _url(root.config("svelte.config.*", "vite.config.*"), "base"), root.build("vite build", "--sourcemap")
    return Setup("a SvelteKit project", url, build, f"vite preview --port {_PORT} --strictPort")


def _angular(root: _Root) -> Setup:
    config = root.config("angular.json")
    name = re.search(r'"projects"\s*:\s*\{\s*"([^"]+)"', config)
    given = re.search(r'"outputPath"\s*:\s*(\{[^}]*\}|"[^"]*")', config)
    paths = given[1] if given else ""
    output = _strings(paths, "base") or _STRING.findall(paths) or [f"dist/{name[1] if name else ''}"]
    browser = _strings(paths, "browser") or ["browser" if ':application"' in config else ""]
    folder = posixpath.normpath(f"{output[0]}/{browser[0]}")
    return Setup("an Angular project", folder, root.build("ng build", "--source-map"), isolate=_isolates(config))


def _create_react_app(root: _Root) -> Setup:
    """It writes source maps by itself."""
    return Setup("a Create React App project", "build", root.build("react-scripts build"))


def _vite(root: _Root) -> Setup:
    config = root.config("vite.config.*")
    output = root.option("--outDir") or _folder(config, "outDir", "dist")
    if not re.search(r"outDir\s*:[^,\n]*(__dirname|import\.meta)", config):  # or it is not relative to Vite's root
        output = posixpath.normpath(posixpath.join(_folder(config, "root", "."), output))
    return Setup("a Vite project", output, root.build("vite build", "--sourcemap"), isolate=_isolates(config))


def _webpack(root: _Root) -> Setup:
    config = root.config(root.option("--config", "-c") or "webpack*.*[jt]s", "webpack.common.*")
    output = root.option("--output-path", "-o") or _folder(config.partition("output")[2], "path", "dist")
    build = root.build("webpack", "--devtool source-map")
    # Without a plugin that writes a page, webpack only adds scripts to a folder that has one.
    writes_a_page = re.search("html-webpack-plugin|copy-webpack-plugin", config)
    around = [folder for folder in (Path(output), *Path(output).parents) if _has_an_entry(root.folder / folder)]
    if around and not writes_a_page:
        output = around[0].as_posix()
    elif not writes_a_page and root.has("webpack-dev-server"):
        named = f" --config {file}" if (file := root.option("--config", "-c")) else ""
        serve = f"webpack serve{named} --port {_PORT} --no-open --no-hot --devtool source-map"
        return Setup("a webpack project", f"{_ORIGIN}/", None, serve)
    return Setup("a webpack project", output, build, isolate=_isolates(config))


def _has_an_entry(folder: Path) -> bool:
    return (folder / INDEX).is_file() or extension.is_in(folder)


_TOOLCHAINS: dict[str, Callable[[_Root], Setup]] = {
    "next": _next,
    "@sveltejs/kit": _sveltekit,
    "@angular/core": _angular,
    "react-scripts": _create_react_app,
    "vite": _vite,
    "webpack": _webpack,
}
"""By a package that the project depends on. Frameworks come before the bundlers that they are built on."""


def setup_of(folder: Path) -> Setup | None:
    """None if the folder is no project with a build."""
    if not (folder / MANIFEST).is_file():
        return None
    root = _Root(folder)
    known = [package for package in _TOOLCHAINS if root.has(package)]
    if known[:2] == ["vite", "webpack"] and "webpack" in root.build_script:
        known.remove("vite")
    if known:
        return _TOOLCHAINS[known[0]](root)
    return Setup("a project with a build script", "dist", root.build("")) if root.build_script else None


def refuse_unbuilt(address: str) -> None:
    """A project that runs as it lies, as one of plain modules does, is let through."""
    folder = user_path(address)
    if not (folder / MANIFEST).is_file():
        return
    if extension.is_in(folder):
        runs = unbundled.extension_runs(folder)
    else:
        runs = (
            (folder / INDEX).is_file()
            and bool(PageLinks(folder / INDEX).scripts)
            and unbundled.page_runs(folder / INDEX, folder)
        )
    if not runs and (setup := setup_of(folder)):
        raise UnbuiltError(folder, setup)

"""Installs a package and bundles its page, both into ortmem's cache."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bench.common import NPM_INSTALL
from bench.corpus import models
from bench.corpus.packages import PAGES, Package
from ortmem.schema.data import short_hash
from ortmem.util import cache
from ortmem.util.files import sha256

_BUNDLER = {"esbuild": "0.28.2"}
_BUNDLE = ("--bundle", "--minify", "--sourcemap", "--format=esm", "--preserve-symlinks", "--log-level=error")


def site_of(package: Package) -> Path:
    """The folder to serve. It is built again whenever anything that goes into it changes."""
    sources = [PAGES / "index.html", PAGES / "page.js", *sorted(package.pages.glob(f"{package.name}.*"))]

    def fill(folder: Path) -> None:
        source, site, modules = folder / "src", folder / "dist", folder / "node_modules"
        source.mkdir()
        site.mkdir()
        modules.symlink_to(_installed(package.name, package.install))
        for file in sources:
            shutil.copy(file, site if file.suffix == ".html" else source)
        for pattern in package.copy:
            if not (files := list(modules.glob(pattern))):
                raise FileNotFoundError(f"Nothing that was installed for {package.name} matches {pattern}.")
            for file in files:
                shutil.copy(file, site)
        if package.model:
            getattr(models, package.model)(site)
        if package.run:
            subprocess.run(["node", *package.run], cwd=folder, check=True)
        bundler = _installed("bundler", _BUNDLER) / "esbuild" / "bin" / "esbuild"
        flags = [*_BUNDLE, *(f"--external:{name}" for name in package.external), "--outfile=dist/main.js"]
        subprocess.run(["node", bundler, f"src/{package.script.name}", *flags], cwd=folder, check=True)
        modules.unlink()

    code = [Path(__file__), *([Path(models.__file__)] if package.model else [])]
    recipe = [package.install, package.copy, package.model, package.run, package.external]
    content = short_hash([recipe, [sha256(file) for file in (*sources, *code)]])
    return cache.ensure("applications", f"corpus-{package.name}-{content}", fill) / "dist"


def _installed(name: str, versions: Mapping[str, str]) -> Path:
    def fill(folder: Path) -> None:
        (folder / "package.json").write_text(json.dumps({"private": True, "dependencies": versions}))
        # npm would otherwise add the newest version of each peer dependency.
        subprocess.run([*NPM_INSTALL, "--legacy-peer-deps"], cwd=folder, check=True)

    return cache.ensure("applications", f"corpus-npm-{name}-{short_hash(versions)}", fill) / "node_modules"

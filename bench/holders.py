"""Seeded faults in minified React, Vue, Svelte and plain code: is the first cause on the right line?

Each file in `bench/faults` marks that line with `// fault`. Its `// fix:` comments are the remedy that ortmem gives.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ortmem
from bench.common import PAGES, Row, node_modules, tell
from ortmem.schema.data import short_hash
from ortmem.util import cache
from ortmem.util.files import sha256
from ortmem.util.text import Json

PROJECT = PAGES / "frameworks"
_FAULTS = Path(__file__).parent / "faults"
_STEPS = 60


def built(sources: Path, *, is_fixed: bool = False) -> Path:
    """A production build of tests/pages/frameworks, with these files as its `src` and a page for each."""

    def fill(folder: Path) -> None:
        shutil.copytree(PROJECT, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("src"))
        shutil.copytree(sources, folder / "src")
        for file in (folder / "src").iterdir() if is_fixed else ():
            file.write_text(file.read_text().replace("// fix: ", ""))
        (folder / "node_modules").symlink_to(node_modules(PROJECT))
        subprocess.run(["node", "node_modules/vite/bin/vite.js", "build"], cwd=folder, check=True)
        for file in sources.iterdir():
            shutil.copy(folder / "dist" / "index.html", folder / "dist" / f"{file.name}.html")

    content = short_hash([is_fixed, *(sha256(file) for file in sorted({*PROJECT.glob("*.*"), *sources.iterdir()}))])
    return cache.ensure("models", f"test-frameworks-build-{content}", fill) / "dist"


def faulty_line(file: Path) -> str:
    number = next(number for number, line in enumerate(file.read_text().splitlines(), 1) if "// fault" in line)
    return f"src/{file.name}:{number}"


def named_line(cause: Json) -> str | None:
    line = cause["kept_at"] or (cause["made_at"][0] if cause["is_exact"] and not cause["selector"] else None)
    return f"{line['file']}:{line['line']}" if line else None


def holders() -> Iterator[Row]:
    files = sorted(_FAULTS.iterdir())
    named = cured = 0
    for file in files:
        faulty, fixed = (_measure(built(_FAULTS, is_fixed=each) / f"{file.name}.html") for each in (False, True))
        line = named_line(faulty["causes"][0]) if faulty["causes"] else None
        tell(f"{file.name}: {faulty['verdict']} at {line}, seeded at {faulty_line(file)}; fixed: {fixed['verdict']}")
        named += faulty["verdict"] == "leak" and line == faulty_line(file)
        cured += fixed["verdict"] == "clean"
    count = len(files)
    yield Row(
        "Seeded faults whose first cause has the exact line", "19 in 20", f"{named} of {count}", named >= 0.95 * count
    )
    yield Row("Of those faults, clean with the remedy", "all", f"{cured} of {count}", cured == count)


def _measure(page: Path) -> Json:
    with tempfile.TemporaryDirectory() as out:
        result: Json = ortmem.app(page, click="#go", steps=_STEPS, out=out).to_dict()["results"][0]
    return result

"""The packages of the corpus, and what is true of their pages."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HERE = Path(__file__).parent
PAGES = HERE / "pages"
BLAME_MARK = "// leaks"

Form = Literal["tidy", "leaking"]
FORMS: tuple[Form, ...] = ("tidy", "leaking")


@dataclass(frozen=True)
class Package:
    name: str
    install: Mapping[str, str]
    """Exact versions by npm name. The first is the package that the page is about."""
    copy: Sequence[str] = ()
    """Patterns of files in node_modules that are served beside the bundle."""
    external: Sequence[str] = ()
    """Node's own modules, which the package imports in a branch that a browser never takes."""
    model: str | None = None
    """The function in models.py that writes the page's model."""
    run: Sequence[str] = ()
    """Arguments for Node, where the page needs a compiler besides the bundler."""
    isolate: bool = False
    """Whether the page is cross-origin isolated, which threads need."""
    steps: int = 24
    """How many steps ortmem measures."""
    truth_steps: int = 160
    """How many steps the plain browser measures."""
    needs_compilers: bool = False
    """Whether its JavaScript is too slow for V8's interpreter, in which the other truths are measured."""
    pages: Path = PAGES
    """The folder of its script."""

    @property
    def script(self) -> Path:
        return self.pages / f"{self.name}.js"

    @property
    def lines_to_blame(self) -> list[int]:
        lines = self.script.read_text("utf-8").splitlines()
        return [number for number, line in enumerate(lines, 1) if line.endswith(BLAME_MARK)]


@dataclass(frozen=True)
class Truth:
    verdict: Literal["clean", "leak"]
    evidence: str
    """What the plain browser showed."""
    bytes_per_step: int = 0


def packages() -> dict[str, Package]:
    tables = tomllib.loads((HERE / "packages.toml").read_text("utf-8"))
    return {name: Package(name, **fields) for name, fields in tables.items()}


def truth_of(package: Package, form: Form) -> Truth:
    return Truth(**tomllib.loads((HERE / "truths.toml").read_text("utf-8"))[package.name][form])

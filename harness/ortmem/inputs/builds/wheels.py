"""Versions of the Python onnxruntime package, listed and installed by pip from the index that it is configured for."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache as remembered
from importlib import metadata
from pathlib import Path

from semver import Version

from ortmem.inputs.builds import versions
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.versions import Source
from ortmem.schema.refs import BuildRef
from ortmem.util import cache
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.system import run_program

PACKAGE = "onnxruntime"
EXTRA = "Install the onnxruntime extra: pip install '.[onnxruntime]' in ortmem's folder."

_NUMPY_2_SINCE = Version(1, 19, 0)
_LISTING_TIMEOUT_S = 45
_INSTALL_TIMEOUT_S = 900


@dataclass(frozen=True)
class Python:
    program: str
    tag: str
    """Which wheels it takes, such as `cpython-311`."""

    @staticmethod
    def from_environment() -> "Python":
        if not (named := os.environ.get("ORTMEM_PYTHON")):
            return Python(sys.executable, sys.implementation.cache_tag)
        if not re.fullmatch(r"\w+-\d+", tag := _answer_of(named, "import sys; print(sys.implementation.cache_tag)")):
            raise InputError(f"ORTMEM_PYTHON is {named}, which does not run as Python 3. Correct it, or unset it.")
        return Python(named, tag)

    def pip(self, *arguments: str, timeout: float) -> str:
        """Run pip and return its output. An interpreter without pip, as uv makes them, uses ortmem's pip."""
        own = self.program == sys.executable or _answer_of(self.program, "import pip; print(pip)")
        pip = [self.program, "-m", "pip"] if own else [sys.executable, "-m", "pip", "--python", self.program]
        command = [*pip, "--disable-pip-version-check", "--no-input", *arguments]
        failure, environment = f"`pip {arguments[0]}` failed", os.environ | {"PYTHONIOENCODING": "utf-8"}
        done = run_program(command, timeout, failure, "Check the network.", env=environment)
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ").rstrip(".")
            raise UnavailableError(f"{failure}: {said}. Check the network and `pip config list`.")
        return done.stdout


class _Pip(Source):
    def __init__(self, python: Python) -> None:
        self._python = python
        self.key = f"pip {python.tag} {os.environ.get('PIP_INDEX_URL', '')}"

    def index(self) -> versions.Index:
        printed = self._python.pip("index", "versions", PACKAGE, "--retries=0", timeout=_LISTING_TIMEOUT_S)
        listed = re.search(r"^Available versions: (.*)", printed, re.MULTILINE)
        return versions.Index(listed[1].split(", ") if listed else [])


class WheelCatalog(Catalog):
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._python = Python.from_environment()
        super().__init__(warn=warn, source=_Pip(self._python))

    def published(self, version: str) -> BuildRef:
        return BuildRef(version=version, kind="wheel")

    def _local(self, path: Path) -> BuildRef:
        raise InputError(f"The native provider takes a published version of {PACKAGE}, and {path} is a path.")

    def _at_hand(self) -> list[str]:
        ending = f"-{self._python.tag}"
        names = [name for name in cache.names("native") if name.startswith(f"{PACKAGE}-") and name.endswith(ending)]
        own = installed() if self._python.program == sys.executable else None
        return [name.removeprefix(f"{PACKAGE}-").removesuffix(ending) for name in names] + ([own] if own else [])

    def _versions(self, spec: str, *, dev: bool) -> list[str]:
        try:
            return super()._versions(spec, dev=dev)
        except InputError as error:
            text = str(error).replace("ort-web", PACKAGE).replace("published", f"published for {self._python.tag}")
            raise InputError(f"{text} ORTMEM_PYTHON names another Python to run it in.") from error


def installed() -> str | None:
    try:
        return metadata.version(PACKAGE)
    except metadata.PackageNotFoundError:
        return None


def module_path(python: Python, version: str) -> list[Path]:
    """The folders to import a version from, after installing it if needed. Empty for ortmem's own version. Blocks."""
    if python.program == sys.executable and version == installed():
        return []

    def ensure(name: str, requirement: str) -> Path:
        def fill(staging: Path) -> None:
            # Running a session needs no other dependency, and a wheel runs no code as it is installed.
            flags = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--target", str(staging)]
            python.pip("install", *flags, requirement, timeout=_INSTALL_TIMEOUT_S)

        return cache.ensure("native", f"{name}-{python.tag}", fill)

    numpy = ("numpy-1", "numpy<2") if Version.parse(version) < _NUMPY_2_SINCE else ("numpy", "numpy")
    return [ensure(f"{PACKAGE}-{version}", f"{PACKAGE}=={version}"), ensure(*numpy)]


@remembered
def _answer_of(program: str, code: str) -> str:
    with suppress(UnavailableError):
        return run_program([program, "-c", code], 30, program).stdout.strip()
    return ""

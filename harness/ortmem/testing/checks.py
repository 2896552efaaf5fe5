"""What both fixtures do with a result: check it against the test's markers, store it, and say why it fails."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from ortmem.inputs.settings import allowances
from ortmem.jobs.session import writing
from ortmem.jobs.watch import Outcome
from ortmem.storage.store import REPORT_FILE
from ortmem.testing import ALLOW, BUDGET, PROPERTY
from ortmem.util.errors import OrtmemError
from ortmem.util.files import user_path
from ortmem.util.system import shell_join
from ortmem.util.text import printable

Sizes = Mapping[str, int | str]


@contextmanager
def failing_without_traceback(kind: type[Exception] = OrtmemError) -> Iterator[None]:
    """ortmem's own errors say all that there is to say, so they fail a test with no traceback."""
    __tracebackhide__ = True
    try:
        yield
    except kind as error:
        raise pytest.fail.Exception(f"ortmem: {printable(str(error))}", pytrace=False) from None


class Checks:
    def __init__(self, item: pytest.Item, temporary: pytest.TempPathFactory) -> None:
        self._item, self._temporary = item, temporary
        self.name = item.nodeid
        self.command = shell_join(["pytest", item.nodeid])
        out = item.config.getoption("ortmem_out")
        self._out = user_path(out, item.config.invocation_params.dir) if out else None

    def budgets(self, given: Sizes | None) -> dict[str, Any]:
        return self._marked(BUDGET) | dict(given or {})

    def allowances(self, given: Sizes | None) -> dict[str, int]:
        return allowances(self._marked(ALLOW) | dict(given or {}))

    def folder(self) -> Path:
        parent = self._out or self._temporary.getbasetemp() / "ortmem"
        parent.mkdir(parents=True, exist_ok=True)
        stem = re.sub(r"[^\w.-]+", "-", self._item.name).strip("-")[:60]
        return Path(tempfile.mkdtemp(prefix=f"{stem}-", dir=parent))

    def conclude(self, outcome: Outcome, report: Path | None = None) -> None:
        """Add a line to pytest's summary, and fail if the outcome has problems. Writes a report if one is needed."""
        __tracebackhide__ = True
        if report is None and (outcome.problems or self._out):
            with writing(self.folder(), "pytest", self.command) as store:
                store.add(outcome.record)
            report = store.folder / REPORT_FILE
        line = f"{'FAILED' if outcome.problems else 'ok'}, {outcome.what}"
        self._item.user_properties.append((PROPERTY, printable(line)))
        if outcome.problems:
            raise AssertionError(f"{outcome.message}\nReport: {printable(str(report))}")

    def _marked(self, name: str) -> dict[str, Any]:
        marks = list(self._item.iter_markers(name))
        if any(mark.args or not mark.kwargs for mark in marks):
            pytest.fail(f'{name} takes meters by name, as in {name}(wasm_live="1 KiB").', pytrace=False)
        return {meter: size for mark in reversed(marks) for meter, size in mark.kwargs.items()}

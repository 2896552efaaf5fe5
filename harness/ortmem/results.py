"""Finished trials, as Python users get them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortmem import summary
from ortmem.errors import Exit
from ortmem.reports import html
from ortmem.store import Contents, Store
from ortmem.words import Titles

if TYPE_CHECKING:
    import pandas as pd

_NOT_MEASURED = ("unsupported", "inconclusive", "error")
_BISECT_STATUSES = {"found": Exit.OK, "no-difference": Exit.BAD_INPUT, "unmeasured": Exit.UNMEASURED}


class Results:
    """The results of one run, in the order of its arguments."""

    def __init__(self, contents: Contents) -> None:
        self._records, self._conclusions = contents.records, contents.run.conclusions
        self._contents = contents
        self.folder = contents.folder
        """Where they are stored."""
        self.report = contents.folder / html.FILE
        """The page that shows them."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each trial, with columns such as `verdict`, `leaks.wasm_live` and `peak.wasm_size`."""
        from ortmem.reports import tables

        return tables.summary_frame(self._records)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row for each trial, step, phase, source and meter."""
        from ortmem.reports import tables

        return tables.samples_frame(self._records)

    @cached_property
    def stacks(self) -> pd.DataFrame:
        """A row for each stack of a profile: `trial`, `view`, `site`, `inferred`, `count`, `bytes` and `stack`."""
        from ortmem.reports import tables

        return tables.stacks_frame(self._contents.stacks)

    @property
    def exit_status(self) -> int:
        """What the command line exits with: 0 as expected, 1 a finding, 125 nothing measured, 130 interrupted."""
        if unfinished := self._contents.run.unfinished:
            return unfinished.exit_status or self._status_of_trials() or Exit.UNMEASURED.value
        return self._status_of_trials()

    def _status_of_trials(self) -> int:
        if "outcome" in self._conclusions:
            return _BISECT_STATUSES[str(self._conclusions["outcome"])].value
        if "regressions" in self._conclusions:
            unmeasured = Exit.UNMEASURED.value * (not self._conclusions.get("usable", True))
            return int(bool(self._conclusions["regressions"])) or unmeasured
        results = [record.result for record in self._records]
        if "best" in self._conclusions:
            results = [record.result for record in self._records if record.trial.variant == self._conclusions["best"]]
            if not results:
                return Exit.UNMEASURED.value
        if results and all(result.verdict in _NOT_MEASURED and not result.expected for result in results):
            return Exit.UNMEASURED.value
        # Beside trials that worked, an error is a finding too.
        harmless = ("unsupported", "inconclusive")
        return int(any(not result.expected and result.verdict not in harmless for result in results))

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return summary.of(self._records, self._contents.run.summary_keys)

    def __repr__(self) -> str:
        names, unfinished = Titles(self._records), self._contents.run.unfinished
        lines = [unfinished.sentence] if unfinished else []
        for record in self._records:
            lines.append(f"{names.of(record)}: {record.result.verdict}. {' '.join(record.result.findings)}")
        return "\n".join([f"<ortmem results in {self.folder}>", *lines])


@contextmanager
def writing(out: str | Path | None, *, resume: bool = False, command: str | None = None) -> Iterator[Store]:
    """A store to measure into. What it holds gets a report, however the block ends."""
    with Store.create(out, resume=resume, command=command, report=(html.FILE, html.render)) as store:
        yield store

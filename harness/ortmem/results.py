"""Finished trials, as Python users get them."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ortmem.reports import html
from ortmem.schema.titles import Titles
from ortmem.storage import summary
from ortmem.storage.store import Contents

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """The results of one run, in the order of its arguments."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._records = contents, contents.records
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
        return self._contents.run.exit_status(self._records)

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return summary.document(self._records, self._contents.run.summary_keys)

    def __repr__(self) -> str:
        names, unfinished = Titles(self._records), self._contents.run.unfinished
        lines = [unfinished.sentence] if unfinished else []
        for record in self._records:
            lines.append(f"{names.title(record)}: {record.result.verdict}. {' '.join(record.result.findings)}")
        return "\n".join([f"<ortmem results in {self.folder}>", *lines])

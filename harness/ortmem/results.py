"""Finished trials, as Python users get them."""

from functools import cached_property
from typing import Any

import pandas as pd

from ortmem.analysis import frames
from ortmem.schema.profile import weight_of
from ortmem.schema.titles import Titles
from ortmem.storage import summary
from ortmem.storage.store import REPORT_FILE, Contents
from ortmem.verbs import dispatch


class Results:
    """The results of one run, in the order of its arguments."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._records = contents, contents.records
        self._exit_status = dispatch.exit_status(contents)
        self.folder = contents.folder
        """Where they are stored."""
        self.report = contents.folder / REPORT_FILE
        """The page that shows them."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each trial, with columns such as `verdict`, `leaks.wasm_live` and `peak.wasm_size`."""
        rows = []
        for fields in map(summary.result, self._records):
            spread = {
                f"{key}.{meter}": size for key in ("leaks", "peak", "final") for meter, size in fields[key].items()
            }
            rows.append({key: value for key, value in fields.items() if not isinstance(value, dict)} | spread)
        return pd.DataFrame(rows)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row for each trial, step, phase, source and meter."""
        return pd.DataFrame(summary.sample_rows(self._records), columns=summary.SAMPLE_COLUMNS).astype(frames.TYPES)

    @cached_property
    def stacks(self) -> pd.DataFrame:
        """A row for each stack of a profile: `trial`, `view`, `site`, `inferred`, `count`, `bytes` and `stack`."""
        rows = []
        for trial, stacks in self._contents.stacks.items():
            labels = [frame.label for frame in stacks.frames]
            for view, found in stacks.views.items():
                for stack in sorted(found, key=lambda stack: -weight_of(view, stack)):
                    site, path = stacks.informative_frames(view, stack)[0], [labels[number] for number in stack.frames]
                    rows.append((trial, view, site.label, site.kind == "inferred", stack.blocks, stack.size, path))
        return pd.DataFrame(rows, columns=["trial", "view", "site", "inferred", "count", "bytes", "stack"])

    @property
    def exit_status(self) -> int:
        """What the command line exits with: 0 as expected, 1 a finding, 125 nothing measured, 130 interrupted."""
        return self._exit_status

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return summary.document(self._records, self._contents.run.summary_keys)

    def __repr__(self) -> str:
        names, unfinished = Titles(self._records), self._contents.run.unfinished
        lines = [unfinished.sentence] if unfinished else []
        for record in self._records:
            lines.append(f"{names.title(record)}: {record.result.verdict}. {' '.join(record.result.findings)}")
        return "\n".join([f"<ortmem results in {self.folder}>", *lines])

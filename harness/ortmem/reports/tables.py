"""Records as the pandas frames that `Results` offers."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ortmem.analysis import frames
from ortmem.schema.record import Record, Sample
from ortmem.schema.stacks import Stacks, weight
from ortmem.storage import summary


def summary_frame(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each trial. `leaks`, `peak` and `final` spread over columns such as `peak.wasm_size`."""
    rows = []
    for fields in map(summary.result, records):
        spread = {f"{key}.{meter}": value for key in ("leaks", "peak", "final") for meter, value in fields[key].items()}
        rows.append({key: value for key, value in fields.items() if not isinstance(value, dict)} | spread)
    return pd.DataFrame(rows)


def samples_frame(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each trial, sample, source and meter."""
    return pd.DataFrame(summary.sample_rows(records), columns=summary.SAMPLE_COLUMNS).astype(frames.TYPES)


def stacks_frame(by_trial: Mapping[str, Stacks]) -> pd.DataFrame:
    """A row for each trial, view and stack."""
    rows = []
    for trial, stacks in by_trial.items():
        labels = [frame.label for frame in stacks.frames]
        for view, found in stacks.views.items():
            for stack in sorted(found, key=lambda stack: -weight(view, stack)):
                site, path = stacks.informative_frames(view, stack)[0], [labels[number] for number in stack.frames]
                rows.append((trial, view, site.label, site.kind == "inferred", stack.blocks, stack.size, path))
    return pd.DataFrame(rows, columns=["trial", "view", "site", "inferred", "count", "bytes", "stack"])


def long_frame(samples: Sequence[Sample]) -> pd.DataFrame:
    """A row for each sample, source and meter."""
    return pd.DataFrame(frames.rows(samples), columns=frames.COLUMNS).astype(frames.TYPES)

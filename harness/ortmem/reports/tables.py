"""Records as JSON, frames and CSV."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ortmem.analysis import frames
from ortmem.record import FORMAT, Record
from ortmem.stacks import Stacks, weight

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TRIAL_COLUMNS = ["scenario", "ort", "provider", "bundle"]


def _names(record: Record) -> dict[str, Any]:
    trial = record.trial
    version = None if trial.app else trial.build.version
    bundle = None if trial.app or trial.is_native else trial.bundle
    return dict(zip(_TRIAL_COLUMNS, (trial.scenario, version, trial.provider, bundle), strict=True))


def environment(record: Record) -> dict[str, Any]:
    """Where and how a trial ran."""
    trial = record.trial
    if trial.app:
        asked = trial.model_dump(include={"app", "warmup", "budgets"})
        return {**record.environment, **asked, "workers": record.observed.sources}
    settings = {"threads", "proxy", "reload", "options", "params", "seed", "warmup", "budgets"}
    return {
        **record.environment,
        **trial.model_dump(include=settings),
        "model": {"name": trial.model.name, "sha256": trial.model.file.sha256, "size": trial.model.file.size},
        "inputs": {feed.name: {"type": feed.type, "dims": feed.dims} for feed in trial.model.feeds},
        "workers": record.observed.sources,
    }


def result(record: Record) -> dict[str, Any]:
    """One member of `results` in the summary."""
    figures = record.result.model_dump(mode="json")
    variant = {"variant": record.trial.variant} if record.trial.variant else {}
    return {**_names(record), **variant, **figures, "trial": record.id, "environment": environment(record)}


def summary(records: Sequence[Record], conclusions: Mapping[str, Any]) -> dict[str, Any]:
    """What `summary.json` holds and `--json` prints."""
    return {"format": FORMAT, "results": [result(record) for record in records], **conclusions}


def summary_frame(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each trial. `leaks`, `peak` and `final` spread over columns such as `peak.wasm_size`."""
    rows = []
    for fields in map(result, records):
        spread = {f"{key}.{meter}": value for key in ("leaks", "peak", "final") for meter, value in fields[key].items()}
        rows.append({key: value for key, value in fields.items() if not isinstance(value, dict)} | spread)
    return pd.DataFrame(rows)


def samples_frame(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each trial, sample, source and meter."""
    parts = [frames.long(record.observed.samples).assign(trial=record.id, **_names(record)) for record in records]
    columns = ["trial", *frames.COLUMNS, *_TRIAL_COLUMNS]
    filled = [part for part in parts if len(part)]
    return pd.concat(filled, ignore_index=True)[columns] if filled else pd.DataFrame(columns=columns)


def stacks_frame(by_trial: Mapping[str, Stacks]) -> pd.DataFrame:
    """A row for each trial, view and stack."""
    rows = []
    for trial, stacks in by_trial.items():
        labels = [frame.label for frame in stacks.frames]
        for view, found in stacks.views.items():
            for stack in sorted(found, key=lambda stack: -weight(view, stack)):
                site, path = stacks.telling(view, stack)[0], [labels[number] for number in stack.frames]
                rows.append((trial, view, site.label, site.kind == "inferred", stack.blocks, stack.size, path))
    return pd.DataFrame(rows, columns=["trial", "view", "site", "inferred", "count", "bytes", "stack"])


def samples_csv(records: Sequence[Record], *, header: bool) -> bytes:
    """The samples as CSV, in which no name that a user chose can run as a spreadsheet formula."""
    frame = samples_frame(records)
    for column in ("phase", "source", "scenario", "ort"):
        quoted = {text: f"'{text}" for text in frame[column].dropna().unique() if text.startswith(_FORMULA_STARTS)}
        frame[column] = frame[column].replace(quoted)
    return frame.to_csv(index=False, header=header, lineterminator="\n").encode(errors="backslashreplace")

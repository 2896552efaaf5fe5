"""What the store derives from its records: the content of `summary.json` and `samples.csv`."""

import codecs
import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from ortmem.analysis import frames
from ortmem.record import FORMAT, Record

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TRIAL_COLUMNS = ["scenario", "ort", "provider", "bundle"]
SAMPLE_COLUMNS = ["trial", *frames.COLUMNS, *_TRIAL_COLUMNS]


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


def of(records: Sequence[Record], conclusions: Mapping[str, Any]) -> dict[str, Any]:
    """What `summary.json` holds and `--json` prints."""
    return {"format": FORMAT, "results": [result(record) for record in records], **conclusions}


def sample_rows(records: Sequence[Record], text: Callable[[str], str] = str) -> Iterator[tuple[Any, ...]]:
    """A row of `SAMPLE_COLUMNS` for each trial, sample, source and meter. `text` is applied to what a user named."""
    for record in records:
        names = [name and text(name) for name in _names(record).values()]
        for step, phase, time, source, meter, value in frames.rows(record.observed.samples):
            yield record.id, step, text(phase), time, text(source), meter, value, *names


def write_csv(records: Sequence[Record], file: BinaryIO) -> None:
    """The samples as CSV, in which no name that a user chose can run as a spreadsheet formula."""
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"), lineterminator="\n")
    writer.writerow(SAMPLE_COLUMNS)
    writer.writerows(sample_rows(records, lambda name: f"'{name}" if name.startswith(_FORMULA_STARTS) else name))

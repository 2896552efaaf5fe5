"""What the store derives from its records: the content of `summary.json` and `samples.csv`."""

import codecs
import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from ortmem.analysis import frames
from ortmem.schema.data import FORMAT
from ortmem.schema.record import Record

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TRIAL_COLUMNS = ["scenario", "ort", "provider", "bundle"]
SAMPLE_COLUMNS = ["trial", *frames.COLUMNS, *_TRIAL_COLUMNS]


def environment(record: Record) -> dict[str, Any]:
    observed = record.observed
    versions = {"ort_version": ", ".join(observed.ort_versions_in_use)} if observed.ort_versions else {}
    return {**record.environment, **versions, **record.trial.environment(), "workers": observed.sources}


def result(record: Record) -> dict[str, Any]:
    names = record.trial.columns(record.observed.facts) | record.trial.labels()
    figures = record.result.model_dump(mode="json")
    return {**names, **figures, "rules": record.rules, "trial": record.id, "environment": environment(record)}


def document(records: Sequence[Record], conclusions: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "results": [result(record) for record in records], **conclusions}


def sample_rows(records: Sequence[Record], text: Callable[[str], str] = str) -> Iterator[tuple[Any, ...]]:
    """A row of `SAMPLE_COLUMNS` for each trial, sample, source and meter. `text` is applied to what a user named."""
    for record in records:
        names = [name and text(name) for name in record.trial.columns(record.observed.facts).values()]
        for step, phase, time, source, meter, value in frames.rows(record.observed.samples):
            yield record.id, step, text(phase), time, text(source), meter, value, *names


def write_csv(records: Sequence[Record], file: BinaryIO) -> None:
    """The samples as CSV, in which no name that a user chose can run as a spreadsheet formula."""
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"), lineterminator="\n")
    writer.writerow(SAMPLE_COLUMNS)
    writer.writerows(sample_rows(records, lambda name: f"'{name}" if name.startswith(_FORMULA_STARTS) else name))

"""Names for trials and results that every report shares."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import PurePath

from ortmem.meters import METERS, format_value
from ortmem.record import Record, Result
from ortmem.trial import Trial


def variant(trial: Trial, more: Sequence[str] = ()) -> str:
    """How a trial differs from the plain wasm one, apart from its version."""
    parts = [
        trial.variant or "",
        trial.provider * (trial.provider != "wasm"),
        f"{trial.bundle} bundle" * (trial.bundle not in ("default", trial.provider) or trial.bundle == "wasm"),
        f"{trial.threads} threads" * (trial.threads > 1),
        "proxy" * trial.proxy,
        "reload" * trial.reload,
        "by hand" * bool(trial.by_hand),
        {"trace": "stacks", "time": "latency"}.get(trial.instrument or "", ""),
    ]
    return ", ".join(filter(None, [*parts, *more]))


def series_title(trial: Trial, more: Sequence[str] = ()) -> str:
    """A trial in a few words, without its version."""
    return trial.scenario + _in_brackets(variant(trial, more))


def title(trial: Trial, more: Sequence[str] = ()) -> str:
    """A trial in a few words."""
    return f"{trial.scenario} on {trial.app.address if trial.app else trial.build.label}" + _in_brackets(
        variant(trial, more)
    )


class Titles:
    """The titles of records that are shown together. Each says how its trial differs from its namesakes."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._differences: dict[str, list[str]] = {record.id: [] for record in records}
        for group in _grouped(records, lambda record: series_title(record.trial)):
            self._add_differences(group, [_settings(record) for record in group])
        for describe in _LAST_RESORTS:
            for group in _grouped(records, lambda record: (self.of(record), record.trial.repeat)):
                self._add_differences(group, [{"": describe(record)} for record in group])

    def of(self, record: Record) -> str:
        """See `title`."""
        return title(record.trial, self._differences[record.id])

    def series(self, record: Record) -> str:
        """See `series_title`."""
        return series_title(record.trial, self._differences[record.id])

    def variant(self, record: Record) -> str:
        """See `variant`."""
        return variant(record.trial, self._differences[record.id])

    def _add_differences(self, group: Sequence[Record], described: Sequence[Mapping[str, str]]) -> None:
        for key in dict.fromkeys(key for each in described for key in each):
            if len({each.get(key) for each in described}) > 1:
                for record, each in zip(group, described, strict=True):
                    if each.get(key):
                        self._differences[record.id].append(each[key])


def _settings(record: Record) -> dict[str, str]:
    """What a user chose for a trial, each in words."""
    trial = record.trial
    described = {"model": PurePath(trial.model.name).name}
    for table in ("options", "params", "budgets"):
        for key, value in getattr(trial, table).items():
            prefix = "budget " if table == "budgets" else ""
            described[f"{table}.{key}"] = f"{prefix}{key}={json.dumps(value, ensure_ascii=False)}"
    for name in ("steps", "warmup", "seed"):
        value = getattr(trial, name)
        described[name] = "" if value is None else f"{name} {value}"
    if trial.app:
        described["clicks"] = " ".join(f"click {selector}" for selector in trial.app.clicks)
    return described


_LAST_RESORTS: tuple[Callable[[Record], str], ...] = (
    lambda record: record.trial.model.name,
    lambda record: f"model {record.trial.model.file.sha256[:7]}",
    lambda record: " ".join(f"{feed.name} {feed.dims}" for feed in record.trial.model.feeds),
    lambda record: str(record.environment.get("browser", "")),
    lambda record: f"from {record.merged_from}" if record.merged_from else "",
    lambda record: f"trial {record.id[:7]}",
)
"""What tells apart trials whose settings read the same, tried in turn until they differ."""


def _grouped(records: Sequence[Record], key: Callable[[Record], Hashable]) -> list[list[Record]]:
    groups: dict[Hashable, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return [group for group in groups.values() if len(group) > 1]


def _in_brackets(text: str) -> str:
    return f" ({text})" if text else ""


def leak_of(result: Result) -> str:
    """The largest leak per step, in bytes if it has any."""
    if not result.leaks:
        return ""
    meter = max(result.leaks, key=lambda name: (not METERS[name].counts, result.leaks[name]))
    kinds = {"wasm_live": "", "wasm_stack": " stack", "js_heap": " JS", "array_buffers": " JS", "gpu_buffers": " GPU"}
    kinds["malloc_live"] = " malloc"
    return format_value(meter, result.leaks[meter]) + kinds.get(meter, f" {METERS[meter].title}")

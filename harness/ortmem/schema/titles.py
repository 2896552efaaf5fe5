"""Names for trials and results that every report shares."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from ortmem.schema.meters import METERS, format_value, largest_first
from ortmem.schema.record import Record, Result
from ortmem.schema.trial import Trial
from ortmem.util.groups import grouped


def series_title(trial: Trial, more: Sequence[str] = ()) -> str:
    return trial.scenario + _in_brackets([*trial.qualifiers(), *more])


def title(trial: Trial, more: Sequence[str] = ()) -> str:
    return f"{trial.scenario} on {trial.subject}" + _in_brackets([*trial.qualifiers(), *more])


class Titles:
    """The titles of records that are shown together.

    Where titles would be the same, each says how its trial differs.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        self._differences: dict[str, list[str]] = {record.id: [] for record in records}
        for group in _namesakes(records, lambda record: series_title(record.trial)):
            self._add_differences(group, [record.trial.choices() for record in group])
        resorts = {record.id: _last_resorts(record) for record in records}
        for index in range(-max(map(len, resorts.values()), default=0), 0):
            for group in _namesakes(records, lambda each: (self.title(each), each.trial.repeat, type(each.trial))):
                if len(resorts[group[0].id]) >= -index:
                    self._add_differences(group, [{"": resorts[record.id][index]} for record in group])

    def title(self, record: Record) -> str:
        return title(record.trial, self._differences[record.id])

    def series(self, record: Record) -> str:
        return series_title(record.trial, self._differences[record.id])

    def _add_differences(self, group: Sequence[Record], described: Sequence[Mapping[str, str]]) -> None:
        for key in dict.fromkeys(key for each in described for key in each):
            if len({each.get(key) for each in described}) > 1:
                for record, each in zip(group, described, strict=True):
                    if each.get(key):
                        self._differences[record.id].append(each[key])


def _last_resorts(record: Record) -> list[str]:
    """What tells apart trials whose settings read the same, tried in turn until they differ."""
    origin = f"from {record.merged_from}" if record.merged_from else ""
    return [*record.trial.contents(), origin, str(record.environment.get("browser", "")), f"trial {record.id[:7]}"]


def _namesakes(records: Sequence[Record], key: Callable[[Record], Hashable]) -> list[list[Record]]:
    return [group for group in grouped(records, key).values() if len(group) > 1]


def _in_brackets(parts: Sequence[str]) -> str:
    return f" ({', '.join(parts)})" if parts else ""


def leak_of(result: Result) -> str:
    if not result.leaks:
        return ""
    meter = METERS[largest_first(result.leaks)[0]]
    suffix = meter.title if meter.suffix is None else meter.suffix
    return f"{format_value(meter.name, result.leaks[meter.name])} {suffix}".rstrip()

"""Joins results folders, such as the shards of one run."""

from collections.abc import Sequence

from ortmem.schema.data import short_hash
from ortmem.schema.record import Record
from ortmem.schema.run import Unfinished
from ortmem.storage.store import Contents, Store


def merge(contents: Sequence[Contents], into: Store) -> None:
    """Copy every measurement once. Shards of one run fall back into its order; other folders follow one another."""
    runs = [each.run.shard.of if each.run.shard else index for index, each in enumerate(contents)]
    placed = [
        (runs.index(run), record, each) for run, each in zip(runs, contents, strict=True) for record in each.records
    ]
    placed.sort(key=lambda entry: (entry[0], entry[1].order))
    by_trial: dict[str, list[tuple[Record, Contents]]] = {}
    for _, record, source in placed:
        tries = by_trial.setdefault(record.trial.id, [])
        if all(record.observed != other.observed for other, _ in tries):
            tries.append((record, source))
    order = 0
    for trial_id, tries in by_trial.items():
        # A try that never began measured nothing.
        kept = [(record, source) for record, source in tries if record.observed.samples] or tries[-1:]
        for number, (record, source) in enumerate(kept):
            changes: dict[str, object] = {"order": order}
            if number:
                changes["id"] = short_hash(f"{trial_id} {number}")
            if len(contents) > 1:
                changes["merged_from"] = record.merged_from or str(source.folder)
            into.add_copy(record.replace(**changes), source.folder / "trials" / record.id)
            order += 1


def unfinished(contents: Sequence[Contents]) -> Unfinished | None:
    if len(contents) == 1:
        return contents[0].run.unfinished
    for each in contents:
        if lacking := each.run.unfinished:
            return Unfinished(reason=f"in {each.folder}, {lacking.reason}", exit_status=lacking.exit_status)
    if missing := missing_shards(contents):
        return Unfinished(reason=f"these shards were not merged: {', '.join(missing)}")
    return None


def missing_shards(contents: Sequence[Contents]) -> list[str]:
    """The shards, as I/N, that belong with those given and are not among them."""
    given = {(shard.of, shard.count, shard.index) for each in contents if (shard := each.run.shard)}
    runs = sorted({(of, count) for of, count, _ in given})
    return [
        f"{index}/{count}" for of, count in runs for index in range(1, count + 1) if (of, count, index) not in given
    ]

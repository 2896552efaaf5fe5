"""Joins results folders, such as the shards of one run."""

from collections.abc import Sequence

from ortmem.record import Record
from ortmem.store import Contents


def merged(contents: Sequence[Contents]) -> list[Record]:
    """Each trial once. Shards of one run fall back into its order; other folders follow one another."""
    runs = [each.run.shard.of if each.run.shard else index for index, each in enumerate(contents)]
    placed = sorted(
        (
            (runs.index(run), record.order, record)
            for run, each in zip(runs, contents, strict=True)
            for record in each.records
        ),
        key=lambda entry: entry[:2],
    )
    unique: dict[str, Record] = {}
    for *_, record in placed:
        if record.id not in unique or not unique[record.id].is_lasting:
            unique[record.id] = record
    return [record.model_copy(update={"order": order}) for order, record in enumerate(unique.values())]


def missing_shards(contents: Sequence[Contents]) -> list[str]:
    """The shards, as I/N, that belong with those given and are not among them."""
    given = {(shard.of, shard.count, shard.index) for each in contents if (shard := each.run.shard)}
    runs = sorted({(of, count) for of, count, _ in given})
    return [
        f"{index}/{count}" for of, count in runs for index in range(1, count + 1) if (of, count, index) not in given
    ]

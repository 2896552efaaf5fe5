"""Schedules a JavaScript heap's checkpoints, and keeps what each owner held at them.

A checkpoint takes a heap snapshot, which is slow, so there are few.
"""

import numpy as np

from ortmem.analysis.causes.heap.census import Census
from ortmem.analysis.growth.classifier import REST
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.schema.owners import HeapOwners, Owner

_MAX_OWNERS = 1000
"""The most owners that are stored for one meter. Owners that never shrank are chosen first."""


class HeapHistory:
    """The checkpoints of one heap.

    The window between checkpoints stays short until a gain has had three chances to recur. It then doubles while the
    gains go on, and grows much faster once they stop.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._steps: list[int] = []
        self._censuses: list[Census] = []
        self._gained_at: list[int] = []
        self._window = 0
        self.due = 0
        """The step after which the next checkpoint is due."""

    @property
    def last(self) -> tuple[int, Census] | None:
        return (self._steps[-1], self._censuses[-1]) if self._steps else None

    @property
    def is_at_its_first(self) -> bool:
        return len(self._steps) == 1

    def add(self, step: int, census: Census, shortest: int) -> None:
        """Add a checkpoint and schedule the next. `shortest` is the length of the first window, in steps."""
        self._steps.append(step)
        self._censuses.append(census)
        sizes = np.concatenate(list(self._table()[0].values()))
        is_new_high = sizes[:, 1:] > np.maximum.accumulate(sizes, axis=1)[:, :-1]
        # An owner that has gained twice still counts as gaining until it has been level for a while.
        recent = np.array(self._steps[1:]) > step - LEAST_GAINS * max(shortest, min(self._window, REST))
        has_gained = (
            is_new_high[:, -1:].any() or (is_new_high[:, recent].any(axis=1) & (is_new_high.sum(axis=1) > 1)).any()
        )
        self._gained_at = [*self._gained_at, step] if has_gained else []
        if len(self._steps) == 1 or 0 < len(self._gained_at) < LEAST_GAINS:
            self._window = shortest if self._window < REST else REST // 2
        elif has_gained:
            self._window = min(2 * self._window, max(REST, step // REST))
        else:
            self._window *= REST // 2
        self.due = step + self._window

    def postpone(self, step: int) -> None:
        self.due = 2 * step - self._steps[-1]

    def owners(self) -> tuple[HeapOwners, list[int]]:
        """Return the owners that gained at some checkpoint, and their census keys in the same order."""
        by_meter, counts, is_unlisted = self._table()
        found: list[Owner] = []
        all_keys, keys = self._keys(), list[int]()
        for meter, sizes in by_meter.items():
            rows = np.flatnonzero(
                (np.diff(sizes) > 0).any(axis=1) | ((np.diff(counts) > 0) & (sizes[:, 1:] > 0)).any(1)
            )
            rows = rows[np.lexsort((sizes[rows, 0] - sizes[rows, -1], (np.diff(sizes[rows]) < 0).any(axis=1)))]
            keys += all_keys[rows[:_MAX_OWNERS]].tolist()
            found += [
                Owner(
                    meter=meter,
                    sizes=(sizes[row] - sizes[row].min()).tolist(),
                    counts=(counts[row] - counts[row].min()).tolist(),
                    is_unlisted=bool(is_unlisted[row]),
                )
                for row in rows[:_MAX_OWNERS]
            ]
        totals = {meter: [int(each.sizes[meter].sum()) for each in self._censuses] for meter in by_meter}
        return HeapOwners(source=self._source, steps=self._steps, totals=totals, owners=found), keys

    def level_owners(self, first: int, last: int) -> list[int]:
        """The keys of the owners that gained nothing from step `first` to `last`.

        Empty unless those are the steps of the first and the last checkpoint.
        """
        if first == last or self._steps[:1] + self._steps[-1:] != [first, last]:
            return []
        sizes, counts, _ = self._table()
        has_gained = np.any([table[:, -1] > table[:, 0] for table in (*sizes.values(), counts)], axis=0)
        return list(self._keys()[~has_gained].tolist())

    def _keys(self) -> np.ndarray:
        return np.unique(np.concatenate([each.keys for each in self._censuses]))

    def _table(self) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Return the sizes by meter, the counts, and which owners are unlisted.

        Sizes and counts have a row for each owner and a column for each checkpoint.
        """
        keys = self._keys()
        shape = len(keys), len(self._censuses)
        sizes = {meter: np.zeros(shape, np.int64) for meter in self._censuses[0].sizes}
        counts, is_unlisted = np.zeros(shape, np.int64), np.zeros(len(keys), bool)
        for column, census in enumerate(self._censuses):
            rows = np.searchsorted(keys, census.keys)
            counts[rows, column], is_unlisted[rows] = census.counts, census.is_unlisted
            for meter, table in sizes.items():
                table[rows, column] = census.sizes[meter]
        return sizes, counts, is_unlisted

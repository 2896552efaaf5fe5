"""What the owners in a JavaScript heap held at its checkpoints."""

from ortmem.schema.data import Data
from ortmem.util.units import GIB, MIB

LARGEST_HEAP = 128 * MIB
"""A larger heap gets no checkpoint, and only its total is judged. Analysing this much can take Python 2 GiB."""
MAX_SNAPSHOT_MEMORY = 4 * GIB
"""The most that a heap snapshot may add to the browser's memory.

The heap's size does not predict this: V8 can take 5 KiB for each member of the heap's longest array or table.
"""
NO_SNAPSHOTS = "no_snapshots"
"""The fact that marks a trial's second attempt, after a snapshot took too much memory in the first."""
MOST_HEAPS = 32
"""Only this many heaps get checkpoints."""


class Owner(Data):
    """An owner that grew at some time. Its figures are relative to its lowest, and its name is not stored."""

    meter: str
    sizes: list[int]
    counts: list[int]
    """The number of its objects, plus the members that their backing stores list."""
    is_unlisted: bool = False
    """Whether the owner is the backing stores of arrays, Maps or Sets of numbers, whose members no snapshot lists."""


class HeapOwners(Data):
    source: str
    steps: list[int]
    """The steps after which a checkpoint was taken."""
    totals: dict[str, list[int]]
    """By meter, what all its owners held together."""
    owners: list[Owner] = []

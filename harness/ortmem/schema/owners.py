"""What the owners in a JavaScript heap held at its checkpoints."""

from ortmem.schema.data import Data
from ortmem.util.units import MIB

LARGEST_HEAP, MOST_HEAPS = 128 * MIB, 32
"""Beyond these a heap gets no checkpoint, and its total is judged. One of that size can take Python 2 GiB."""


class Owner(Data):
    """One that grew at some time. Its figures are above its lowest, and its name is not stored."""

    meter: str
    sizes: list[int]
    counts: list[int]
    """Of its objects, and of the members that those list."""
    is_unlisted: bool = False
    """It is the room of arrays, Maps or Sets whose members are numbers or empty, which no snapshot lists."""


class HeapOwners(Data):
    source: str
    steps: list[int]
    """After which a checkpoint was taken."""
    totals: dict[str, list[int]]
    """By meter, what all its owners held together."""
    owners: list[Owner] = []

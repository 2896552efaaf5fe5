"""Which holder the things of the last traced step are charged to."""

import pytest

from ortmem.measure.retained.allocations import Allocations, with_newest_handed_over
from ortmem.schema.causes import Retained


def seen(holder, steps, count):
    return Allocations(
        Retained(meter="array_buffers", source="page", what="Float32Array", steps=steps, count=count), holder
    )


@pytest.mark.parametrize(
    ("steps", "count", "counts"),
    [({1, 2}, 2, [3]), ({1, 2, 3}, 5, [6]), ({1, 2, 3}, 6, [6, 1])],
    ids=["one a step", "two a step", "a rare leak beside it"],
)
def test_the_newest_goes_to_the_holder_that_lacks_it(steps, count, counts):
    found = with_newest_handed_over([seen(1, steps, count), seen(2, {3}, 1)], 3)
    assert [each.kept.count for each in found] == counts

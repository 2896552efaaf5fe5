import asyncio

import pytest

from ortmem.measure.targets.application.requests import Requests
from ortmem.measure.targets.application.waiting import WorkWaiter

AT_REST, STIRS_AGAIN = [0, 0, 0], [0, 1, 1, 1]


class Page:
    """Has nothing pending, and answers each question with the next of its counts of moves."""

    def __init__(self):
        self.waiter = WorkWaiter(self._ask, Requests())

    def questions_in_a_step(self, moves, *, must_rest):
        self._moves = list(moves)
        asyncio.run(self.waiter.wait_until_idle(5, is_step=True, must_rest=must_rest))
        return len(moves) - len(self._moves)

    async def _ask(self, *_):
        return {"page": {"moves": self._moves.pop(0), "pending": False}}


@pytest.mark.parametrize(("must_rest", "questions"), [(True, 3), (False, 1)])
def test_only_a_step_that_is_sampled_waits_for_the_page_to_stay_still(must_rest, questions):
    assert Page().questions_in_a_step(AT_REST, must_rest=must_rest) == questions


def test_a_page_that_once_moved_again_is_waited_for_in_every_later_step():
    page = Page()
    assert page.questions_in_a_step(STIRS_AGAIN, must_rest=True) == 4
    assert page.questions_in_a_step(AT_REST, must_rest=False) == 3

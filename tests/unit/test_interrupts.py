"""Ctrl-C and SIGTERM are raised between any two calls of the thread that waits."""

import asyncio
import sys
import time
from concurrent.futures import wait

from ortmem.util.background import _start_thread, run_blocking


def interrupted_at(moment):
    """Interrupts the waiting thread at its nth call or return since the work began. Returns all that happened."""
    happened = []

    async def work():
        happened.append("began")
        try:
            await asyncio.sleep(1)
        finally:
            happened.append("cleaning up")
            time.sleep(0.05)
            happened.append("cleaned up")

    def interrupt(frame, event, _argument):
        nonlocal moment
        # Python looks for signals when a function begins, and when one that is written in C returns.
        if happened == ["began"] and event in ("call", "c_return") and not is_starting(frame):
            moment -= 1
            if moment == 0:
                raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        run_blocking(work())
    except KeyboardInterrupt:
        happened.append("interrupted")
    finally:
        sys.setprofile(None)
    return tuple(happened)


def is_starting(frame):
    return frame is not None and (frame.f_code is _start_thread.__code__ or is_starting(frame.f_back))


def test_an_interrupt_at_any_moment_waits_for_the_clean_up_and_never_hangs():
    outcomes = [_start_thread(lambda moment=moment: interrupted_at(moment)) for moment in range(1, 60)]
    assert not wait(outcomes, timeout=60).not_done
    ended = ("began", "cleaning up", "cleaned up")
    seen = {outcome.result() for outcome in outcomes}
    assert seen - {ended} == {(*ended, "interrupted")}

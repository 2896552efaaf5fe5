"""The processes of a subject: meters them, and ends them before they hurt the machine."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import psutil

from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.record import PROCESS, Reading
from ortmem.util import system

_POLL_S = 0.02


class Processes:
    """A tab's renderer and the browser's GPU process; or a native trial's one."""

    def __init__(self, main: str = "renderer_rss") -> None:
        """`main` is the meter whose process has to be there."""
        self._main = main
        self._meters: dict[str, system.ProcessMeter] = {}
        self.highest = 0
        """The most that they have held together."""

    def follow(self, meter: str, pid: int | None) -> None:
        """Meter a process from now on, unless it is the one metered already."""
        if pid is None:
            self._meters.pop(meter, None)
        elif meter not in self._meters or self._meters[meter].process.pid != pid:
            with suppress(psutil.Error):
                self._meters[meter] = system.ProcessMeter(pid)

    @property
    def main_pid(self) -> int | None:
        """The id of the one that has to be there."""
        return self._meters[self._main].process.pid if self._main in self._meters else None

    @property
    def peaks(self) -> str:
        """`exact` if they come from the kernel, else `polled`."""
        return "exact" if self._meters and all(meter.exact_peaks for meter in self._meters.values()) else "polled"

    def read(self) -> Reading:
        """Resident memory now, and its peak since the last reading."""
        values: dict[str, int] = {}
        for name, meter in self._meters.items():
            rss, peak = meter.read()
            values |= {key: value for key, value in ((name, rss), (name + PEAK_SUFFIX, peak)) if value}
        failed = {} if self._main in values else {self._main: "its process cannot be found"}
        return Reading(values={PROCESS: values}, failed=failed)

    def kill(self) -> None:
        """End them."""
        system.kill([meter.process for meter in self._meters.values()])

    async def guard(self, limit: int, on_excess: Callable[[int], None]) -> None:
        """Poll until the processes together pass `limit`, then kill them."""
        while True:
            held = sum(meter.poll() for meter in self._meters.values())
            self.highest = max(self.highest, held)
            if held > limit:
                on_excess(held)
                self.kill()
                return
            await asyncio.sleep(_POLL_S)

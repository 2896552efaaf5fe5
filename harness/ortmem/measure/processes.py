"""The processes of a subject: meters them, and ends them before they hurt the machine."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import psutil

from ortmem.schema.meter import RENDERER_RSS
from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.record import PROCESS, Ending, Reading
from ortmem.util import system
from ortmem.util.units import format_size

_POLL_S = 0.02


class Processes:
    """A tab's renderer and the browser's GPU process; or a native trial's one."""

    def __init__(self, main: str = RENDERER_RSS) -> None:
        self._main = main
        self._meters: dict[str, system.ProcessMeter] = {}
        self.highest = 0

    def follow(self, meter: str, pid: int | None) -> None:
        if pid is None:
            self._meters.pop(meter, None)
        elif meter not in self._meters or self._meters[meter].process.pid != pid:
            with suppress(psutil.Error):
                self._meters[meter] = system.ProcessMeter(pid)

    @property
    def main_pid(self) -> int | None:
        return self._meters[self._main].process.pid if self._main in self._meters else None

    @property
    def peaks(self) -> str:
        """`exact` if they come from the kernel, else `polled`."""
        return "exact" if self._meters and all(meter.exact_peaks for meter in self._meters.values()) else "polled"

    def read(self) -> Reading:
        values: dict[str, int] = {}
        for name, meter in self._meters.items():
            rss, peak = meter.read()
            values |= {key: value for key, value in ((name, rss), (name + PEAK_SUFFIX, peak)) if value}
        failed = {} if self._main in values else {self._main: "its process cannot be found"}
        return Reading(values={PROCESS: values}, failed=failed)

    def kill(self) -> None:
        system.kill([meter.process for meter in self._meters.values()])

    async def guard(self, what: str, limit: int, on_excess: Callable[[Ending], None]) -> None:
        while (held := sum(meter.poll() for meter in self._meters.values())) <= limit:
            self.highest = max(self.highest, held)
            await asyncio.sleep(_POLL_S)
        text = f"The {what} was stopped at {format_size(held)}, past --max-memory {format_size(limit)}."
        on_excess(Ending(cause="over-budget", text=text))
        self.kill()

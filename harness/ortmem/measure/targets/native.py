"""A Python process with onnxruntime in it, as a target."""

import asyncio
import json
import os
import signal
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ortmem.inputs.builds import wheels
from ortmem.inputs.models.load import together_on_disk
from ortmem.measure.processes import Processes
from ortmem.measure.subject import EndedError, Gauges, Mark, Notes, Recorder, Stretch, Subject
from ortmem.schema.meter import MALLOC_LIVE, PROCESS_RSS
from ortmem.schema.model_trials import NativeTrial
from ortmem.schema.record import LOAD, PROCESS, SETUP, TEARDOWN, Ending, Reading
from ortmem.util.background import in_thread
from ortmem.util.errors import UnavailableError
from ortmem.util.files import sha256, shipped
from ortmem.util.log import get_logger

_OPTIONS = {"enableCpuMemArena", "enableMemPattern", "graphOptimizationLevel", "freeDimensionOverrides", "extra"}
# glibc counts what lies in a thread's cache of freed blocks as in use, and numpy's threads would only add stacks.
_QUIET = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0", "OPENBLAS_NUM_THREADS": "1"}


_log = get_logger(__name__)


@asynccontextmanager
async def open_native(trial: NativeTrial, max_memory: int) -> AsyncIterator[Subject]:
    if reason := trial.model.unsupported or _unsupported(trial):
        raise EndedError.by("unsupported", reason)
    python = wheels.Python.from_environment()
    try:
        folders = await in_thread(lambda: wheels.module_path(python, trial.build.version))
    except UnavailableError as error:
        raise EndedError.by("error", str(error)) from error
    with together_on_disk(trial.model) as model, tempfile.TemporaryFile() as log:
        child = await asyncio.create_subprocess_exec(
            python.program,
            Path(__file__).with_name("native_child.py"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            env=os.environ | _QUIET | ({"PYTHONPATH": os.pathsep.join(map(str, folders))} if folders else {}),
            start_new_session=True,
        )
        _log.debug("started %s as process %d", python.program, child.pid)
        subject = _Child(child, log, trial, model)
        guard = asyncio.create_task(subject.processes.guard("process", max_memory, subject.stopped.append))
        try:
            yield subject
        finally:
            guard.cancel()
            subject.processes.kill()
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()


def _imitated_workload(trial: NativeTrial) -> str | None:
    """Which of the two built-in workloads that the native provider can imitate a trial has, if either."""
    content = trial.workload.files[trial.workload.entry].sha256
    same = (name for name in ("cycle", "steady-state") if sha256(shipped("scenarios") / f"{name}.mjs") == content)
    return next(same, None)


def _unsupported(trial: NativeTrial) -> str | None:
    if not _imitated_workload(trial):
        return "The native provider runs no JavaScript. It serves cycle, high-water, load and steady-state."
    source = trial.params.get("from", "path")
    is_asked = {
        **{f"the option {name}": True for name in sorted(trial.options.keys() - _OPTIONS)},
        **{f"inputs of type {feed.type}": True for feed in trial.model.feeds if feed.type.endswith("int4")},
        "further models": bool(trial.models),
        "--proxy": trial.proxy,
        "--reload": trial.reload,
        "counted allocations": bool(trial.instrument),
        "preallocated outputs": trial.params.get("outputs", "new") != "new",
        f"from={source}": source not in ("url", "path", "bytes"),
        "external data for a model from bytes": source == "bytes" and bool(trial.model.external_data),
    }
    lacking = [what for what in is_asked if is_asked[what]]
    return f"The native provider does not have {', '.join(lacking)}." if lacking else None


class _Child(Gauges, Subject):
    """Drives `native_child.py` through the phases of `cycle.mjs` or `steady-state.mjs`."""

    def __init__(self, child: asyncio.subprocess.Process, log: IO[bytes], trial: NativeTrial, model: Path) -> None:
        self._child, self._log, self._cycles = child, log, _imitated_workload(trial) == "cycle"
        self.gauges, self._version = self, trial.build.version
        self.stopped: list[Ending] = []
        self._described: dict[str, str] = {}
        self.processes = Processes(PROCESS_RSS)
        self._send(
            trial.model.model_dump(include={"feeds", "fetches", "feedback"})
            | trial.model_dump(include={"options", "threads", "seed"})
            | {"model": str(model), "from": trial.params.get("from")}
        )

    async def start(self, mark: Mark) -> None:
        self.processes.follow(PROCESS_RSS, await self._receive())
        try:
            self._described = await self._ask("describe")
        except EndedError as ended:
            if ended.ending.cause != "thrown":
                raise
            raise EndedError.by("error", f"onnxruntime did not start. {ended}") from None
        if (found := self._described["onnxruntime"]) != self._version:
            raise EndedError.by("error", f"Python imported onnxruntime {found}, not {self._version}.")
        await mark(LOAD)
        if not self._cycles:
            await self._do("create", mark)
        await mark(SETUP)

    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        mark = recorder.mark if self._cycles and stretch.sampling == "wait" else None
        for phase in ("create", "run", "release") if self._cycles else ("run",):
            await self._do(phase, mark)

    async def finish(self, mark: Mark) -> None:
        if not self._cycles:
            await self._do("release", mark)
        await mark(TEARDOWN)

    async def read(self, *, collect: bool = True) -> Reading:
        inside, outside = await self._ask("sample"), self.processes.read()
        failed = {} if MALLOC_LIVE in inside else {MALLOC_LIVE: "only glibc 2.33 and later report it"}
        values = inside | outside.values[PROCESS]
        return Reading(values={PROCESS: values}, failed=failed | outside.failed)

    async def notes(self) -> Notes:
        return Notes(environment={**self._described, "peaks": self.processes.peaks})

    async def _do(self, command: str, mark: Mark | None) -> None:
        await self._ask(command)
        if mark:
            await mark(command)

    def _send(self, message: object) -> None:
        assert self._child.stdin
        self._child.stdin.write(json.dumps(message).encode() + b"\n")

    async def _receive(self) -> Any:
        assert self._child.stdout
        line = await self._child.stdout.readline()
        if not line.endswith(b"\n"):
            raise EndedError(self.stopped[0] if self.stopped else self._crash(await self._child.wait()))
        return json.loads(line)

    async def _ask(self, command: str) -> Any:
        self._send(command)
        answer = await self._receive()
        if "error" in answer:
            raise EndedError(Ending(cause="thrown", text=answer["error"], during=command))
        return answer["value"]

    def _crash(self, status: int) -> Ending:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        said = " ".join(self._log.read().decode(errors="replace").split())
        how = {-member.value: member.name for member in signal.Signals}.get(status, f"status {status}")
        return Ending(cause="crash", text=f"The process ended ({how}). {said}".strip())

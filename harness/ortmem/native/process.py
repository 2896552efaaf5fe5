"""A Python process with onnxruntime in it, as a subject."""

import asyncio
import json
import os
import signal
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from ortmem import record
from ortmem.analysis.rules import Rules
from ortmem.background import in_thread
from ortmem.browser.processes import Processes
from ortmem.errors import UnavailableError
from ortmem.files import sha256
from ortmem.models.staging import together_on_disk
from ortmem.native import wheels
from ortmem.paths import shipped
from ortmem.record import Ending, Observed, Reading
from ortmem.subject import EndedError, Mark, Pace, observe
from ortmem.trial import Trial
from ortmem.units import format_size

_OPTIONS = {"enableCpuMemArena", "enableMemPattern", "graphOptimizationLevel", "freeDimensionOverrides", "extra"}
# glibc counts what lies in a thread's cache of freed blocks as in use, and numpy's threads would only add stacks.
_QUIET = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0", "OPENBLAS_NUM_THREADS": "1"}


async def observe_native(
    trial: Trial, environment: dict[str, Any], on_step: Callable[[int, int], None], max_memory: int
) -> Observed:
    """Run a trial in a new process, and add to its `environment`."""
    if reason := trial.model.unsupported or _unsupported(trial):
        return Observed(ending=Ending(cause="unsupported", text=reason))
    python = wheels.Python.chosen()
    try:
        folders = await in_thread(lambda: wheels.module_path(python, trial.build.version))
    except UnavailableError as error:
        return Observed(ending=Ending(cause="error", text=str(error)))
    with ExitStack() as stack:
        model = stack.enter_context(together_on_disk(trial.model))
        log = stack.enter_context(tempfile.TemporaryFile())
        child = await asyncio.create_subprocess_exec(
            python.program,
            Path(__file__).with_name("child.py"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            env=os.environ | _QUIET | ({"PYTHONPATH": os.pathsep.join(map(str, folders))} if folders else {}),
            start_new_session=True,
        )
        subject = _Child(child, log, trial, model)
        guard = asyncio.create_task(subject.guard(max_memory))
        try:
            pace = Pace(trial.steps, trial.timeout, trial.expect.step_fails)
            observed = await observe(subject, Rules.of(trial), pace, on_step)
        finally:
            guard.cancel()
            subject.processes.kill()
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    environment |= {**subject.described, "max_memory": max_memory, "peaks": subject.processes.peaks}
    return observed


def _twin(trial: Trial) -> str | None:
    """The built-in workload that a trial has, of the two whose phases are known here."""
    content = trial.workload.files[trial.workload.entry].sha256
    same = (name for name in ("cycle", "steady-state") if sha256(shipped("scenarios") / f"{name}.mjs") == content)
    return next(same, None)


def _unsupported(trial: Trial) -> str | None:
    if not _twin(trial):
        return "The native provider runs no JavaScript. It serves cycle, high-water, load and steady-state."
    source = trial.params.get("from", "path")
    lacking = [
        *(f"the option {name}" for name in sorted(trial.options.keys() - _OPTIONS)),
        *(f"inputs of type {feed.type}" for feed in trial.model.feeds if feed.type.endswith("int4")),
        *["--proxy"] * trial.proxy,
        *["--reload"] * trial.reload,
        *["counted allocations"] * bool(trial.instrument),
        *["preallocated outputs"] * (trial.params.get("outputs", "new") != "new"),
        *[f"from={source}"] * (source not in ("url", "path", "bytes")),
        *["external data for a model from bytes"] * (source == "bytes" and bool(trial.model.external_data)),
    ]
    return f"The native provider does not have {', '.join(lacking)}." if lacking else None


class _Child:
    """Drives `child.py` through the phases of `cycle.mjs` or `steady-state.mjs`. See `Subject`."""

    def __init__(self, child: asyncio.subprocess.Process, log: IO[bytes], trial: Trial, model: Path) -> None:
        self._child, self._log, self._cycles = child, log, _twin(trial) == "cycle"
        self._version = trial.build.version
        self._stopped: Ending | None = None
        self.described: dict[str, str] = {}
        self.processes = Processes("process_rss")
        self._send(
            trial.model.model_dump(include={"feeds", "fetches", "feedback"})
            | trial.model_dump(include={"options", "threads", "seed"})
            | {"model": str(model), "from": trial.params.get("from")}
        )

    async def guard(self, limit: int) -> None:
        def stop(held: int) -> None:
            text = f"The process was stopped at {format_size(held)}, past --max-memory {format_size(limit)}."
            self._stopped = Ending(cause="over-budget", text=text)

        await self.processes.guard(limit, stop)

    async def start(self, mark: Mark) -> None:
        self.processes.follow("process_rss", await self._receive())
        try:
            self.described = await self._ask("describe")
        except EndedError as ended:
            if ended.ending.cause != "thrown":
                raise
            raise EndedError(Ending(cause="error", text=f"onnxruntime did not start. {ended}")) from None
        if (found := self.described["onnxruntime"]) != self._version:
            raise EndedError(Ending(cause="error", text=f"Python imported onnxruntime {found}, not {self._version}."))
        await mark(record.LOAD)
        if not self._cycles:
            await self._do("create", mark)
        await mark(record.SETUP)

    async def step(self, index: int, mark: Mark | None) -> None:
        for phase in ("create", "run", "release") if self._cycles else ("run",):
            await self._do(phase, mark if self._cycles else None)

    async def finish(self, mark: Mark) -> None:
        if not self._cycles:
            await self._do("release", mark)
        await mark(record.TEARDOWN)

    async def sample(self, *, collect: bool = True) -> Reading:
        inside, outside = await self._ask("sample"), self.processes.read()
        failed = {} if "malloc_live" in inside else {"malloc_live": "only glibc 2.33 and later report it"}
        values = inside | outside.values[record.PROCESS]
        return Reading(values={record.PROCESS: values}, failed=failed | outside.failed)

    async def cue(self, name: str) -> None:
        pass

    async def details(self) -> list[dict[str, Any]]:
        return []

    async def last_sample(self, *, responsive: bool) -> Reading | None:
        if responsive:
            return await self.sample()
        values = self.processes.read().values
        return Reading(values=values) if any(values.values()) else None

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
            raise EndedError(self._stopped or self._crash(await self._child.wait()))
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

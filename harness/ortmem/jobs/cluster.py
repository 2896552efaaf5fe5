"""Measures trials on a Dask cluster. A trial's files travel with it, so no file system is shared."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from pydantic import TypeAdapter

from ortmem.analysis.verdict.judge import make_record
from ortmem.inputs.application import app_files
from ortmem.inputs.builds import quirks
from ortmem.inputs.secrets import hiding_secrets_of
from ortmem.jobs.local import Done
from ortmem.measure.progress import Progress
from ortmem.measure.runner import Runner
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.data import short_hash
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import AnyTrial, Ending, Observed, Record
from ortmem.schema.trial import Trial
from ortmem.util import cache
from ortmem.util.background import run_blocking, together
from ortmem.util.errors import InputError, OrtmemError, UnavailableError
from ortmem.util.files import sha256
from ortmem.util.text import Json

_CONNECT_TIMEOUT_S = 15
_WORKER_TIMEOUT_S = 300
_one_at_a_time = threading.Lock()


class ClusterExecutor:
    def __init__(self, client: Any) -> None:
        self._client = client

    @classmethod
    @asynccontextmanager
    async def open(cls, address: str) -> AsyncIterator["ClusterExecutor"]:
        try:
            import distributed
        except ImportError as error:
            raise InputError(
                '--scheduler needs Dask. Install the extra "cluster": pip install ".[cluster]".'
            ) from error
        dask: Any = distributed
        try:
            client = await dask.Client(address, asynchronous=True, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except ValueError as error:
            raise InputError(f'--scheduler "{address}" is not an address such as tcp://HOST:8786: {error}.') from error
        except OSError as error:
            raise UnavailableError(f"No Dask scheduler answers at {address}. Start `dask scheduler`.") from error
        try:
            try:
                await client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_S)
            except TimeoutError as error:
                raise UnavailableError(f"The cluster has no worker. Start `dask worker {address}`.") from error
            yield cls(client)
        finally:
            await client.close()

    async def measure(self, trials: Sequence[Trial], progress: Progress, done: Done) -> None:
        portable = [trial for trial in trials if isinstance(trial, ModelTrial | AppTrial)]
        # Send files as tasks, because scattered data would be lost with the worker that held it.
        paths = {digest: path for trial in portable for digest, path in _files(trial).items()}
        contents = {
            digest: self._client.submit(bytes, path.read_bytes(), key=f"ortmem-file-{digest}")
            for digest, path in paths.items()
        }

        async def measure_one(trial: ModelTrial | AppTrial) -> None:
            files = {digest: contents[digest] for digest in _files(trial)}
            sent = (trial.model_dump_json(), trial.id, files)
            if isinstance(trial, AppTrial):
                names = {str(path): digest for path, digest in app_files(trial).items()}
                unstored = {name: getattr(trial.app, name) for name in ("url", "launch_args", "gestures")}
                future = self._client.submit(measure_an_application_here, *sent, names, unstored, pure=False)
            else:
                build_files = {path.name: digest for digest, path in _build_files(trial)}
                future = self._client.submit(measure_here, *sent, build_files, pure=False)
            record = await _outcome(trial, future)
            with hiding_secrets_of(trial):  # a worker knows nothing of this machine's environment
                record = make_record(trial, record.observed, record.environment)
            done(trial, record)

        await together(map(measure_one, portable))


async def _outcome(trial: Trial, future: Any) -> Record:
    from distributed import KilledWorker

    try:
        return Record.model_validate(await future)
    except KilledWorker:
        observed = Observed(ending=Ending(cause="error", text="Every worker that took this trial was lost."))
        return make_record(trial, observed, {})
    except OrtmemError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise UnavailableError(
            f"The cluster could not run a trial ({type(error).__name__}: {error}). Check that the scheduler is up, "
            "and that it and every worker have this version of ortmem. Finished trials are kept; use --resume."
        ) from error


def _files(trial: ModelTrial | AppTrial) -> dict[str, Path]:
    """Every local file that a trial needs, by its hash. A worker fetches a published build itself."""
    if isinstance(trial, AppTrial):
        return {digest: path for path, digest in app_files(trial).items()}
    return {file.sha256: Path(file.path) for file in trial.files()} | dict(_build_files(trial))


def _build_files(trial: ModelTrial) -> list[tuple[str, Path]]:
    build = trial.build
    if build.path is None:
        return []
    path = Path(build.path)
    if build.kind == "tarball":
        return [(str(build.sha256), path)]
    return [(sha256(path / name), path / name) for name in quirks.served([file.name for file in path.iterdir()])]


def measure_here(
    trial_json: str, trial_id: str, files: dict[str, bytes], build_files: dict[str, str]
) -> dict[str, Any]:
    trial: ModelTrial = _received(trial_json, trial_id)

    def write(named: dict[str, str], folder: Path) -> None:
        for name, digest in named.items():
            (folder / name).write_bytes(files[digest])

    def place(digest: str) -> str:
        return str(cache.ensure("models", f"sent-{digest[:16]}", partial(write, {"file": digest})) / "file")

    build = trial.build
    build_path = place(str(build.sha256)) if build.kind == "tarball" else None
    if build.kind == "folder":
        build_path = str(cache.ensure("builds", f"sent-{str(build.sha256)[:16]}", partial(write, build_files)))
    return _measured(trial.relocated(place, build_path))


def measure_an_application_here(
    trial_json: str, trial_id: str, files: dict[str, bytes], names: dict[str, str], unstored: Json
) -> Json:
    """`names` has the hash of each file by its path on the sender's machine, which may be of another system."""
    trial: AppTrial = _received(trial_json, trial_id)

    def inside(name: str) -> PurePath:
        return PurePath(*(part for part in PureWindowsPath(name).parts[1:] if part != ".."))

    def write(folder: Path) -> None:
        for name, digest in names.items():
            (folder / inside(name)).parent.mkdir(parents=True, exist_ok=True)
            (folder / inside(name)).write_bytes(files[digest])

    folder = cache.ensure("applications", f"sent-{short_hash(names)}", write)
    return _measured(
        trial.replace(app=trial.app.replace(**unstored).relocated(lambda name: str(folder / inside(name))))
    )


def _received(trial_json: str, trial_id: str) -> Any:
    trial = TypeAdapter[Any](AnyTrial).validate_json(trial_json)
    if trial.id != trial_id:
        raise UnavailableError("A worker has another version of ortmem, which reads this trial differently.")
    return trial


def _measured(trial: Trial) -> Json:
    async def measure() -> Record:
        async with Runner.open() as runner:
            return await runner.measure(trial)

    # A worker with several threads would otherwise give each of its trials most of the free memory.
    with _one_at_a_time:
        return run_blocking(measure()).model_dump()

"""Runs in the measured process, as a script. It may have another Python (3.8 or later), so it imports no ortmem.

It reads a trial, then commands, as lines of JSON, and answers each with a line.
"""

from __future__ import annotations

import ctypes
import gc
import json
import os
import sys
import weakref
from pathlib import Path
from typing import Any

_ERRORS_ONLY = 3


class _MallInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_size_t) for name in _NAMES.split()]


class Runtime:
    """One session at a time. Each public method is a command."""

    def __init__(self, trial: dict[str, Any]) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else a thread of the measured process uploads events
        import onnxruntime

        self._ort, self._trial = onnxruntime, trial
        self._session: Any = None
        self._alive: weakref.WeakSet[Any] = weakref.WeakSet()
        self._feeds = {feed["name"]: _tensor(feed, trial["seed"] + at) for at, feed in enumerate(trial["feeds"])}
        self._relayed: dict[str, Any] = {}
        self._mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None) if os.name == "posix" else None
        if self._mallinfo:
            self._mallinfo.restype = _MallInfo
        onnxruntime.set_default_logger_severity(_ERRORS_ONLY)

    def describe(self) -> dict[str, str]:
        return {"onnxruntime": self._ort.__version__, "python": f"Python {sys.version.split()[0]}"}

    def create(self) -> None:
        path = self._trial["model"]
        source = Path(path).read_bytes() if self._trial["from"] == "bytes" else path
        self._session = self._ort.InferenceSession(source, self._options(), providers=["CPUExecutionProvider"])
        self._alive.add(self._session)
        # The wrapper keeps the bytes, only to make the session again on another provider. ort-web frees its copy.
        self._session.disable_fallback()
        self._session._model_bytes = None

    def run(self) -> None:
        names = self._trial["fetches"]
        outputs = dict(zip(names, self._session.run(names, {**self._feeds, **self._relayed})))  # noqa: B905 (3.8)
        self._relayed = {name: outputs[output] for output, name in self._trial["feedback"].items()}

    def release(self) -> None:
        self._session, self._relayed = None, {}

    def sample(self) -> dict[str, int]:
        gc.collect()
        info = self._mallinfo() if self._mallinfo else None
        return {"sessions": len(self._alive), **({"malloc_live": info.uordblks + info.hblkhd} if info else {})}

    def _options(self) -> Any:
        """The trial's options on top of the package's defaults.

        Unlike ort-web's, those enable the arena and memory pattern.
        """
        ort, given, options = self._ort, self._trial["options"], self._ort.SessionOptions()
        options.intra_op_num_threads = self._trial["threads"]
        options.enable_cpu_mem_arena = bool(given.get("enableCpuMemArena", options.enable_cpu_mem_arena))
        options.enable_mem_pattern = bool(given.get("enableMemPattern", options.enable_mem_pattern))
        level = given.get("graphOptimizationLevel", "all")
        member = "ORT_DISABLE_ALL" if level == "disabled" else f"ORT_ENABLE_{level.upper()}"
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, member)
        for name, size in given.get("freeDimensionOverrides", {}).items():
            options.add_free_dimension_override_by_name(name, size)
        for key, value in _flat(given.get("extra", {})).items():
            options.add_session_config_entry(key, value)
        return options


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in table.items():
        text = str(int(value) if isinstance(value, bool) else value)
        flat.update(_flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: text})
    return flat


def _tensor(feed: dict[str, Any], seed: int) -> Any:
    """An input of the same kind as a page makes, though not of the same random values."""
    import numpy as np

    dims, fill, value = feed["dims"], feed["fill"], feed["value"]
    kind = np.dtype(object if feed["type"] == "string" else feed["type"])
    if fill == "file":
        return np.fromfile(feed["file"]["path"], kind, offset=feed["offset"]).reshape(dims)
    if fill == "values":
        return np.array(value, kind).reshape(dims)
    if fill == "constant":
        return np.full(dims, value, kind)
    if fill == "range":
        return (np.arange(int(np.prod(dims))) % (dims[-1] if dims else 1)).astype(kind).reshape(dims)
    if feed["type"] == "string":
        return np.full(dims, "memory", kind)
    random = np.asarray(np.random.RandomState(seed).random_sample(dims))
    return np.asarray(np.floor(random * value) if value else random).astype(kind)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # whatever a library prints must not be taken for an answer
    # A launcher, such as a venv's python.exe on Windows, is another process than this one.
    print(os.getpid(), file=answers, flush=True)
    trial, runtime = json.loads(sys.stdin.readline()), None
    for line in iter(sys.stdin.readline, ""):
        try:
            runtime = runtime or Runtime(trial)
            answer = {"value": getattr(runtime, json.loads(line))()}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"[:4000]}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()

"""Sorts the ways in which a trial ends early, and checks that it ran the way it was asked to."""

import re
from collections.abc import Mapping, Sequence

from ortmem.analysis import frames
from ortmem.analysis.causes import releases
from ortmem.schema import ort_features
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import WASM_LIVE, WASM_OPAQUE
from ortmem.schema.record import Ending, Observed, Reading
from ortmem.schema.trial import Trial, Verdict
from ortmem.util.units import GIB, format_size

_OUT_OF_MEMORY = re.compile(
    r"bad_alloc|out of memory|\bOOM\b|cannot enlarge memory|failed to allocate|could not allocate|"
    # ort computes a tensor's bytes in 32 bits, so one of 4 GiB or more overflows.
    r"allocation failed|unable to grow|MemoryError|Integer overflow|size overflow|"
    r"exceeds the max buffer size|larger than the maximum \w+ buffer binding size",
    re.IGNORECASE,
)
_OVER_A_GPU_LIMIT = re.compile(r"(Buffer|Binding) size \((\d+)\).*?(?:exceeds|is larger than) the max.*?\((\d+)\)")
_ASKED_FOR = re.compile(r"(?:buffer of size|to allocate|go up to) (\d+)")
_TRAP = re.compile(r"RuntimeError|Aborted\(|abort\(")
_AT_THE_LIMIT = re.compile(r"out of bounds|ERROR_CODE: 6|error code = 6|bare number")
_NO_BACKEND = re.compile(r"no available backend|backend not found", re.IGNORECASE)
_NO_PROVIDER = re.compile(
    r"backend not found|not supported in|failed to get gpu adapter|createContext|NotSupportedError",
    re.IGNORECASE,
)
_TOO_NEW = re.compile(
    r"model IR version|model file format version|official released onnx opset|is under development|"
    r"not a registered function/op|no op registered for|could not find an implementation|"
    r"ORT format model version|unsupported (tensor |data )?type|invalid tensor data type",
    re.IGNORECASE,
)
KNOWN_PHRASES = re.compile(
    "|".join(each.pattern for each in (_OUT_OF_MEMORY, _TRAP, _AT_THE_LIMIT, _NO_BACKEND, _NO_PROVIDER, _TOO_NEW)),
    re.IGNORECASE,
)
"""Verdicts depend on these phrases, so they are never masked, even if a user's secret is a word such as "memory"."""
_FULL_SHARE = 0.95
"""A memory counts as full from this share of its limit, since the allocation that failed is not part of its size."""
_REMEDIES = {
    "webgpu": "Use the webgpu, all or jspi bundle and a browser with a WebGPU adapter; see `ortmem doctor`.",
    "webnn": "Use the all bundle, and pass --browser with a Chromium that has WebNN; see `ortmem doctor`.",
    "wasm": "Use another bundle or a newer browser.",
    "native": "Use another version.",
}

DID_NOT_FAIL = Ending(
    cause="error", text="The scenario measures a step that fails, and this step did not. Use a model that does."
)


def is_ordinary(ending: Ending) -> bool:
    """Whether this is an error that ort reported and survived, which a scenario may expect of each step."""
    return ending.cause == "thrown" and not (_OUT_OF_MEMORY.search(ending.text) or _NO_BACKEND.search(ending.text))


def usable_limit(declared: int | None, version: str | None) -> int | None:
    """How much linear memory this version of ort-web can use. Old versions fail above 2 GiB whatever they declare."""
    is_signed = declared and ort_features.lacks(version, ort_features.HIGH_ADDRESSES)
    return min(declared or 0, 2 * GIB) if is_signed else declared


def is_out_of_memory(error: str, readings: Sequence[Reading] = (), limit: int | None = None) -> bool:
    """Whether an error comes from a lack of memory, given the readings up to it and the `limit` of linear memory.

    A library may report a lack of memory in any words, so a memory at its limit counts as evidence too. That alone
    is not enough: the memory may be mostly free, or have been given a small limit on purpose. So at least 1 GiB must
    be in use, or the error must be of a kind that a full memory causes.
    """
    is_at_its_limit = limit is not None and frames.largest_memory(readings) >= _FULL_SHARE * limit
    last = readings[-1].values.values() if readings else ()
    in_use = max((each.get(WASM_LIVE, 0) + each.get(WASM_OPAQUE, 0) for each in last), default=0)
    is_telling = in_use >= GIB or _TRAP.search(error) or _AT_THE_LIMIT.search(error)
    return bool(_OUT_OF_MEMORY.search(error) or (is_at_its_limit and is_telling))


def is_a_trap(error: str) -> bool:
    """Whether wasm trapped. A worker may pass the error on in quotes. Python's RuntimeError follows a traceback."""
    return error.removeprefix('"').startswith("RuntimeError: ")


def bytes_asked_for(error: str) -> int | None:
    found = _ASKED_FOR.search(error)
    return int(found[1]) if found else None


def over_a_gpu_limit(error: str) -> str | None:
    sizes = _OVER_A_GPU_LIMIT.search(error)
    if not sizes:
        return None
    what, asked, limit = sizes[1].lower(), int(sizes[2]), int(sizes[3])
    return (
        f"A WebGPU {what} of {format_size(asked)} ({asked:,} bytes) was asked for, and the device's limit is "
        f"{format_size(limit)} ({limit:,} bytes). The work that needed it was not done."
    )


def device_error(facts: Mapping[str, str]) -> Ending | None:
    """The end of a trial whose WebGPU device reported an error. WebGPU then drops the work and throws nothing."""
    if "gpu_error" not in facts:
        return None
    error = " ".join(facts["gpu_error"].split())
    if text := over_a_gpu_limit(error):
        return Ending(cause="out-of-memory", text=text)
    ran_out = error.startswith("GPUOutOfMemoryError") or _OUT_OF_MEMORY.search(error)
    return Ending(cause="out-of-memory" if ran_out else "error", text=f"WebGPU dropped work after an error. {error}")


def verdict_for(trial: Trial, observed: Observed, ending: Ending) -> tuple[Verdict, Finding | None]:
    """The verdict for an early end, and a finding to put before its text where that needs one."""
    if ending.cause == "interrupted":
        return "inconclusive", None
    if ending.cause != "thrown":
        return ending.cause, None
    text = ending.text
    limit = usable_limit(observed.wasm_max, releases.version_of(trial, observed))
    if is_out_of_memory(text, observed.samples, limit):
        return "out-of-memory", None
    if _NO_PROVIDER.search(text) and (ending.during == "create" or _NO_BACKEND.search(text)):
        provider = trial.provider_used(observed.facts)
        words = f"The {provider} provider cannot start here. {_REMEDIES[provider]}"
        return "unsupported", finding("no-provider", words, provider=provider, remedy=_REMEDIES[provider])
    if _TOO_NEW.search(text) and not observed.steps_done:
        runtime = trial.runtime or "ort-web"
        words = (
            f"{runtime} cannot run this model: its format, opset, operators or types are newer than the build or "
            "unknown to it. Try a later version, or export with an older opset."
        )
        return "unsupported", finding("model-too-new", words, runtime=runtime)
    # A trap in the first step means that this build cannot run the workload. A later trap means that it crashed.
    return ("crash" if _TRAP.search(text) and observed.steps_done else "error"), None


def fallback(trial: Trial, facts: Mapping[str, str]) -> str | None:
    """What ort quietly did in place of what was asked, if anything."""
    ran = "run" in facts
    if "webgpu" in trial.demands and ("gpu_dispatch" if ran else "gpu_device") not in facts:
        what = "no work reached the GPU" if "gpu_device" in facts else "no WebGPU device was acquired"
        return f"The webgpu provider did not run: {what}, so this would be a measurement of wasm."
    if "webnn" in trial.demands and ("webnn_graph" if ran else "webnn_context") not in facts:
        what = "no WebNN graph was built" if "webnn_context" in facts else "no WebNN context was made"
        return f"The webnn provider did not run: {what}, so this would be a measurement of wasm."
    if "created" in facts and "threads" in trial.demands and "thread" not in facts:
        return "ort started no thread although several were asked for. Use another bundle or version."
    if "created" in facts and "proxy" in trial.demands and "worker_session" not in facts:
        return "ort made its sessions in the page although --proxy was asked for. Use another bundle or version."
    return None

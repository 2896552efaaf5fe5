"""Names for trials and results that every report shares."""

from ortmem.meters import METERS, format_value
from ortmem.record import Result
from ortmem.trial import Trial


def variant(trial: Trial) -> str:
    """How a trial differs from the plain wasm one, apart from its version."""
    parts = [
        trial.variant or "",
        trial.provider * (trial.provider != "wasm"),
        f"{trial.bundle} bundle" * (trial.bundle not in ("default", trial.provider) or trial.bundle == "wasm"),
        f"{trial.threads} threads" * (trial.threads > 1),
        "proxy" * trial.proxy,
        "reload" * trial.reload,
        "by hand" * bool(trial.by_hand),
        {"trace": "stacks", "time": "latency"}.get(trial.instrument or "", ""),
    ]
    return ", ".join(filter(None, parts))


def series_title(trial: Trial) -> str:
    """A trial in a few words, without its version."""
    return trial.scenario + (f" ({variant(trial)})" if variant(trial) else "")


def title(trial: Trial) -> str:
    """A trial in a few words."""
    return f"{trial.scenario} on {trial.app.address if trial.app else trial.build.label}" + (
        f" ({variant(trial)})" if variant(trial) else ""
    )


def leak_of(result: Result) -> str:
    """The largest leak per step, in bytes if it has any."""
    if not result.leaks:
        return ""
    meter = max(result.leaks, key=lambda name: (not METERS[name].counts, result.leaks[name]))
    kinds = {"wasm_live": "", "wasm_stack": " stack", "js_heap": " JS", "array_buffers": " JS", "gpu_buffers": " GPU"}
    kinds["malloc_live"] = " malloc"
    return format_value(meter, result.leaks[meter]) + kinds.get(meter, f" {METERS[meter].title}")

"""What each verb takes. The command line's flags and the Python API's arguments are both made from these.

`ortmem --help` imports this module, so it imports nothing that is slow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any

from ortmem.util.text import shape_of, typed
from ortmem.workflows.flags import Request, flag, switch, table

Paths = str | Path | Sequence[str | Path]
Names = str | Sequence[str]

_MODELS = "A .onnx or .ort file, a URL or hf:OWNER/REPO/PATH."
_SCENARIO = ("--scenario", "NAME|FILE", "A built-in name, .toml or .mjs. Default: cycle.")
_PROVIDER = ("--provider", "NAME", "wasm, webgpu, webnn or native.")
_BUNDLE = ("--bundle", "NAME", "default, wasm, webgpu, all or jspi.")
_DEV = ("--dev", "Include dev builds in ranges.")
_CDN = ("--cdn", "[BASE]", "Have the page load ort from jsDelivr, or a mirror of it.", str, False)
_JOBS = ("--jobs", "N", "Trials at once, as far as free memory allows. Default: 1.", int, 1)
_SCHEDULER = ("--scheduler", "ADDRESS", "Measure on a Dask cluster.")
_RESUME = ("--resume", "Continue --out, measuring only what it lacks.")
_EXPORT = ("--export", "FOLDER", "Write a static page that reproduces it, for a bug report.")
_OTHER_ENGINES = ("engine", "host", "port", "certificate", "key")
_OUT = ("--out", "FOLDER", "Where results go. Default: a new folder in reports/.")


@dataclass(frozen=True)
class Measuring(Request):
    """Of every verb that starts a browser and stores results."""

    browser: str | Path | None = flag("--browser", "PATH", "The Chromium to use; also ORTMEM_BROWSER.")
    out: str | Path | None = flag(*_OUT)
    engine: Names = flag("--engine", "NAME", "chromium (default), firefox, webkit or remote.", list[str], ())
    host: str = flag("--host", "ADDRESS", "For remote: listen there; 0.0.0.0 for a phone.", str, "127.0.0.1")
    port: int = flag("--port", "N", "For remote. Default: any.", int, 0)
    certificate: str | Path | None = flag("--certificate", "FILE", "For remote: serve HTTPS with this PEM file.")
    key: str | Path | None = flag("--key", "FILE", "That certificate's key, if it is in a file of its own.")


@dataclass(frozen=True)
class _Stepping(Request):
    steps: int | None = flag("--steps", "N", "Measured steps. Default: 256.", int)
    warmup: int | None = flag("--warmup", "N", "Steps before those. Default: 10.", int)
    budgets: Mapping[str, int | str] | None = table("--budget", "METER=SIZE", "The most that a meter may reach.")


@dataclass(frozen=True)
class Leaks(Request):
    """What to do about a leak."""

    allow: Mapping[str, int | str] | None = table(
        "--allow", "METER=SIZE", "A known leak per step, which is no finding."
    )
    explain: bool = flag(
        "--explain/--no-explain", None, "Trace a leak to its line, in more steps. Default: yes.", bool, True
    )
    snapshots: bool = switch("--snapshots", "Keep heap snapshots, which open in DevTools.")


@dataclass(frozen=True)
class _Baseline(Request):
    baseline: str | Path | None = flag("--baseline", "FOLDER", "Earlier results. Only what is worse than them fails.")


@dataclass(frozen=True)
class Actions(Request):
    """What is done to an application, and what it needs of its browser."""

    click: Names = flag("--click", "SELECTOR", "Click this in each step. May be repeated.", list[str], ())
    wait_for: str | None = flag("--wait-for", "SELECTOR", "Then wait until this is visible.")
    action: str | Path | None = flag("--action", "FILE.py", "Has step(page), and perhaps setup(page).")
    duration: float | None = flag("--duration", "SECONDS", "With no action, watch so long. Default: 30.", float)
    dialog: str | None = flag("--dialog", "accept|dismiss", "The answer to each confirm() and prompt().")
    ignore_error: Names = flag(
        "--ignore-error",
        "PATTERN",
        "An uncaught error or failed load that is harmless. May be repeated.",
        list[str],
        (),
    )
    isolate: bool = switch("--isolate", "Serve a folder cross-origin isolated, for threads.")
    meter: Names = flag("--meter", "NAME", "Judge only this meter. May be repeated.", list[str], ())
    microphone: str | Path | None = flag("--microphone", "FILE.wav", "Play this, over and over, as the microphone.")
    camera: bool | str | Path = flag("--camera", "[FILE]", "A test picture, or a .y4m or .mjpeg file.", str, False)
    storage_state: str | Path | None = flag("--storage-state", "FILE", "Playwright's saved cookies and storage.")
    browser_arg: Names = flag("--browser-arg", "ARG", "Start the browser with this. May be repeated.", list[str], ())
    attach: str | None = flag("--attach", "CDP_URL", "Measure in a Chromium that is already running.")


@dataclass(frozen=True)
class _Limits(Request):
    max_memory: int | str | None = flag(
        "--max-memory", "SIZE", "End a trial that takes more. Default: 3/4 of what is free."
    )
    timeout: float | None = flag("--timeout", "SECONDS", "The longest that one step may take. Default: 120.", float)
    time_limit: float | None = flag(
        "--time-limit", "SECONDS", "End a trial's steps as inconclusive. Default: 900; none with --steps.", float
    )


@dataclass(frozen=True)
class _ModelSettings(_Stepping):
    threads: int | None = flag("--threads", "N", "Wasm threads. Default: 1.", int)
    proxy: bool | None = flag("--proxy/--no-proxy", None, "Run ort in its proxy worker.", bool)
    reload: bool | None = flag("--reload/--no-reload", None, "Reload the page for each step.", bool)
    idle: float | None = flag("--idle", "SECONDS", "After the work, wait so long at most for a quiet CPU.", float)
    dims: Mapping[str, int] | None = table("--dim", "NAME=N", "The size of a named dimension.")
    shapes: Mapping[str, Sequence[int]] | None = table("--shape", "INPUT=1,576", "The shape of an input.", shape_of)
    inputs: Mapping[str, Any] | None = table(
        "--input", "INPUT=VALUE", "A value to fill it with, a list, or a .npy file."
    )
    feedback: Mapping[str, str] | None = table("--feedback", "OUTPUT=INPUT", "Feed an output into the next run.")
    seed: int | None = flag("--seed", "N", "Seed of the random inputs. Default: 0.", int)
    options: Mapping[str, Any] | None = table(
        "--option", "KEY=VALUE", "A session option, such as enableCpuMemArena=false.", typed
    )
    params: Mapping[str, Any] | None = table("--param", "KEY=VALUE", "A parameter of the scenario.", typed)


@dataclass(frozen=True)
class _ScenarioSettings(_ModelSettings):
    models: Mapping[str, str | Path] | None = table("--with", "NAME=MODEL", "A further model, such as encoder=FILE.")


@dataclass(frozen=True)
class _Sweep(Request):
    model: str | Path | None = flag(None, "[MODEL]", f"{_MODELS} Default: the scenario's own.")
    scenario: Paths = flag(*_SCENARIO, list[str], "cycle")
    ort: Paths = flag(
        "--ort", "SPEC", "1.22.0, 1.22, latest (default), dev, A..B, all, or a path.", list[str], "latest"
    )
    provider: Names = flag(*_PROVIDER, list[str], ())
    bundle: Names = flag(*_BUNDLE, list[str], ())
    dev: bool = switch(*_DEV)


@dataclass(frozen=True)
class RunRequest(Measuring, _Limits, _Baseline, Leaks, _ScenarioSettings, _Sweep):
    """Measure a model's memory, and say whether it leaks.

    --scenario, --ort, --provider, --bundle and --engine may be repeated; every combination is a trial.
    Exits with 0 for nothing unexpected, 1 for a finding, 2 for bad input, 125 if a trial could not be judged.
    """

    verb = "run"
    cdn: bool | str = flag(*_CDN)
    jobs: int = flag(*_JOBS)
    shard: str | None = flag("--shard", "I/N", "Measure every Nth trial, from the Ith. Merge with `report`.")
    scheduler: str | None = flag(*_SCHEDULER)
    resume: bool = switch(*_RESUME)
    export: str | Path | None = flag(*_EXPORT)


@dataclass(frozen=True)
class ProfileRequest(Measuring, Actions, _Limits, _ScenarioSettings, _Sweep):
    """Find who allocates: in each step, in a leak, and at the peak of a create or a run.

    Serves a copy of the wasm file with its allocator wrapped. Exits as `run` does. In place of MODEL it takes an
    application with the flags of `app`: a folder, a page, or a URL with --click, --action or --duration.
    """

    verb, unlisted = "profile", ("reload", "idle", *_OTHER_ENGINES)


@dataclass(frozen=True)
class _Range(Request):
    good: str = flag("--good", "VERSION", "A version without the problem.", str, MISSING)
    bad: str = flag("--bad", "VERSION", "One with it, older or newer.", str, MISSING)
    model: str | Path | None = flag(None, "[MODEL]", f"{_MODELS} Default: the scenario's own.")
    scenario: str | Path = flag(*_SCENARIO, str, "cycle")
    meter: str | None = flag("--meter", "NAME", "Follow a meter's peak, or wasm_max, and not the verdict.")
    dev: bool = switch(*_DEV)
    provider: str | None = flag(*_PROVIDER)
    bundle: str | None = flag(*_BUNDLE)


@dataclass(frozen=True)
class BisectRequest(Measuring, _Limits, _ScenarioSettings, _Range):
    """Find the version that brought or fixed a verdict, passed a --budget, or moved a --meter.

    Exits with 0 when it finds the pair, 2 when the ends do not differ, 125 when an end cannot be measured.
    """

    verb = "bisect"
    cdn: bool | str = flag(*_CDN)
    scheduler: str | None = flag(*_SCHEDULER)
    resume: bool = switch(*_RESUME)


@dataclass(frozen=True)
class _Growing(Request):
    model: str | Path = flag(None, "MODEL", _MODELS, str, MISSING)
    grow: str = flag("--grow", "DIM", "A named dimension, or `tokens` for a generation.", str, MISSING)
    scenario: str | Path | None = flag("--scenario", "NAME|FILE", "Default: cycle; for tokens, generate.")
    ort: str | Path = flag(
        "--ort", "SPEC", "One version, such as 1.22.0 or latest (default), or a path.", str, "latest"
    )
    provider: str | None = flag(*_PROVIDER)
    bundle: str | None = flag(*_BUNDLE)


@dataclass(frozen=True)
class FitRequest(Measuring, _Limits, _ScenarioSettings, _Growing):
    """Find the largest size of a dimension that fits a --budget, or else the limits of wasm and the GPU.

    Exits with 0 when it finds one, with 1 when no size fits, and with 125 if that could not be measured.
    """

    verb, unlisted = "fit", ("warmup", "reload")

    steps: int | None = flag("--steps", "N", "Steps at each size. Default: 3; for tokens, 1.", int)


@dataclass(frozen=True)
class _Remedies(Request):
    model: str | Path = flag(None, "MODEL", _MODELS, str, MISSING)
    ort: str | Path = flag(
        "--ort", "SPEC", "One version, such as 1.22.0 or latest (default), or a path.", str, "latest"
    )
    provider: str = flag("--provider", "NAME", "wasm (default) or webgpu.", str, "wasm")
    bundle: str | None = flag(*_BUNDLE)
    tried: Names = flag("--try", "REMEDY", "Try only this one, such as external-data. Default: all.", list[str], ())
    tolerance: float = flag("--tolerance", "SHARE", "How far a float may be off. Default: 0.001.", float, 0.001)


@dataclass(frozen=True)
class AdviseRequest(Measuring, _Limits, _ModelSettings, _Remedies):
    """Try the ways to use less memory on a model, and write out the best one.

    Exits with 1 if the best is over a budget or leaks, and with 125 if no variant could be checked.
    """

    verb, unlisted = "advise", ("warmup", "proxy", "reload")
    steps: int | None = flag("--steps", "N", "Runs of each variant, after two to warm up. Default: 6.", int)


@dataclass(frozen=True)
class _Addresses(Request):
    address: Paths = flag(None, "URL|FOLDER...", "The application; a folder is served.", list[str], MISSING)


@dataclass(frozen=True)
class AppRequest(Measuring, _Limits, _Baseline, Leaks, _Stepping, Actions, _Addresses):
    """Measure your own application, unchanged, while an action is repeated in it. Exits as `run` does.

    Each of several addresses is a trial.
    """

    verb, unlisted = "app", _OTHER_ENGINES
    timeout: float | None = flag("--timeout", "SECONDS", "For loading, and each step. Default: 60.", float)
    jobs: int = flag(*_JOBS)
    resume: bool = switch(*_RESUME)


@dataclass(frozen=True)
class NightlyRequest(Measuring):
    """Measure the ort-web versions that are new since the last time, and bisect what changed.

    Writes nightly.md and junit.xml beside the results. Exits with 1 only for a new regression.
    """

    verb = "nightly"
    config: str | Path = flag(
        "--config", "FILE", "What to watch. Default: reports/nightly.toml.", str, "reports/nightly.toml"
    )
    history: str | Path | None = flag("--history", "FOLDER", "The history. Default: as the file says.")
    cdn: bool | str = flag(*_CDN)
    jobs: int = flag(*_JOBS)


@dataclass(frozen=True)
class ReportRequest(Request):
    """Print stored results, and write their report.html again.

    Several folders, such as shards, are merged into a new one. So is a run that was saved from a live page.
    """

    verb = "report"
    folders: Paths = flag(None, "FOLDER...", "Results folders, or runs saved from a page.", list[str], MISSING)
    out: str | Path | None = flag(*_OUT)


@dataclass(frozen=True)
class CompareRequest(Request):
    """Say what is worse in HEAD's results than in BASE's, and what is better.

    Writes comparison.md and junit.xml beside report.html. Exits with 1 for a regression, and with 125 if HEAD is
    unfinished or inconclusive, its steps failed, or nothing could be compared.
    """

    verb = "compare"

    base: str | Path = flag(None, "BASE", "The results of what you had.", str, MISSING)
    head: str | Path = flag(None, "HEAD", "Those of the change.", str, MISSING)
    out: str | Path | None = flag(*_OUT)


@dataclass(frozen=True)
class ServeRequest(_ScenarioSettings, _Sweep):
    """Serve pages on which to create, run and release sessions by hand, in any browser.

    Every built-in scenario and release is offered; what is named here comes first. With --export, writes a
    static page and serves nothing.
    """

    verb, unlisted = "serve", ("reload", "idle")
    provider: Names = flag(*_PROVIDER, str, ())
    bundle: Names = flag(*_BUNDLE, str, ())
    cdn: bool | str = flag(*_CDN)
    host: str = flag("--host", "ADDRESS", "Listen there; 0.0.0.0 for a phone. Default: 127.0.0.1.", str, "127.0.0.1")
    port: int | None = flag("--port", "N", "0 for any. Default: 8765 if free.", int)
    export: str | Path | None = flag(*_EXPORT)

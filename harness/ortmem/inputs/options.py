"""The flags that several verbs have. `ortmem --help` imports this module, so it imports nothing that is slow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ortmem.util.files import user_path
from ortmem.util.flags import flag, repeated, switch, table
from ortmem.util.text import shape_of, typed

Paths = str | Path | Sequence[str | Path]
Names = str | Sequence[str]

MODEL_HELP = "A .onnx or .ort file, a URL or hf:OWNER/REPO/PATH."
OPTIONAL_MODEL = (None, "[MODEL]", f"{MODEL_HELP} Default: the scenario's own.")
SCENARIO = ("--scenario", "NAME|FILE", "A built-in name, .toml or .mjs. Default: cycle.")
WITH_MODELS = ("--with", "NAME=MODEL", "A further model, such as encoder=FILE.")
ONE_BUILD = ("--ort", "SPEC", "One version, such as 1.22.0 or latest (default), or a path.", str, "latest")
PROVIDER = ("--provider", "NAME", "wasm, webgpu, webnn or native.")
BUNDLE = ("--bundle", "NAME", "default, wasm, webgpu, all or jspi.")
DEV = ("--dev", "Include dev builds in ranges.")
CDN = ("--cdn", "[BASE]", "Have the page load ort from jsDelivr, or a mirror of it.", str, False)
JOBS = ("--jobs", "N", "Trials at once, as far as free memory allows. Default: 1.", int, 1)
SCHEDULER = ("--scheduler", "ADDRESS", "Measure on a Dask cluster.")
RESUME = ("--resume", "Continue --out, measuring only what it lacks.")
REBUILD = ("--rebuild", "Build again, even if the cache has the same build.")
EXPORT = ("--export", "FOLDER", "Write a static page that reproduces it, for a bug report.")
OUT = ("--out", "FOLDER", "Where results go. Default: a new folder in reports/.")
METER = ("--meter", "NAME", "Judge only this meter. May be repeated.")
ACCEPT = ("--accept", "ID", "A cause that is meant, as a finding names it. May be repeated.")
EXPLAIN = ("--explain/--no-explain", None, "Trace a leak to its line, in more steps. Default: yes.", bool, True)
HEAP_TEXT = ("--heap-text", "Store the text that recurs in leaked wasm blocks. It may be private.")
KEEP_TEXT = ("--keep-text", "Write typed text and queries into the file, as they are no secret.")
OTHER_ENGINES = ("engine", "host", "port", "certificate", "key")


@dataclass(frozen=True)
class BrowserOptions:
    browser: str | Path | None = flag("--browser", "PATH", "The Chromium to use; also ORTMEM_BROWSER.")
    out: str | Path | None = flag(*OUT)
    engine: Names = repeated("--engine", "NAME", "chromium (default), firefox, webkit or remote.")
    host: str = flag("--host", "ADDRESS", "For remote: listen there; 0.0.0.0 for a phone.", str, "127.0.0.1")
    port: int = flag("--port", "N", "For remote. Default: any.", int, 0)
    certificate: str | Path | None = flag("--certificate", "FILE", "For remote: serve HTTPS with this PEM file.")
    key: str | Path | None = flag("--key", "FILE", "That certificate's key, if it is in a file of its own.")


@dataclass(frozen=True)
class Stepping:
    steps: int | None = flag(
        "--steps", "N", "Measured steps. Default: 256, or two minutes of them if nothing grows.", int
    )
    warmup: int | None = flag("--warmup", "N", "Steps before those. Default: 10.", int)
    budgets: Mapping[str, int | str] | None = table("--budget", "METER=SIZE", "The most that a meter may reach.")


@dataclass(frozen=True)
class LeakHandling:
    allow: Mapping[str, int | str] | None = table(
        "--allow", "METER=SIZE", "A known leak per step, which is no finding."
    )
    accept: Names = repeated(*ACCEPT)
    explain: bool = flag(*EXPLAIN)
    snapshots: bool = switch("--snapshots", "Keep heap snapshots, which open in DevTools.")
    heap_text: bool = switch(*HEAP_TEXT)
    baseline: str | Path | None = flag("--baseline", "FOLDER", "Earlier results. Only what is worse than them fails.")


@dataclass(frozen=True)
class Actions:
    click: Names = repeated("--click", "SELECTOR", "Click this in each step. May be repeated.")
    fill: Mapping[str, str] | None = flag(
        "--fill", "SELECTOR TEXT", "Type this there. {step} in it is the step's number.", list[str]
    )
    upload: Mapping[str, str | Path] | None = flag("--upload", "SELECTOR FILE", "Choose this file there.", list[str])
    do: Sequence[Mapping[str, Any]] = repeated("--do", "JSON", "")
    """Clicks, texts and files in any order. The command line turns its own flags into this."""
    wait_for: str | None = flag("--wait-for", "SELECTOR", "Then wait until this is visible.")
    action: str | Path | None = flag("--action", "FILE.py", "Has step(page), and perhaps setup(page).")
    duration: float | None = flag("--duration", "SECONDS", "With no action, watch so long. Default: 30.", float)
    dialog: str | None = flag("--dialog", "accept|dismiss", "The answer to each confirm() and prompt().")
    ignore_error: Names = repeated(
        "--ignore-error", "PATTERN", "An uncaught error or failed load that is harmless. May be repeated."
    )
    page: str | None = flag("--page", "PATH|URL", "Open this route or page; with an extension, also a web page.")
    base: str | None = flag("--base", "PATH", "Serve a folder under this path. Default: as index.html shows.")
    isolate: bool = switch("--isolate", "Serve a folder cross-origin isolated, for threads.")
    microphone: str | Path | None = flag("--microphone", "FILE.wav", "Play this, over and over, as the microphone.")
    camera: bool | str | Path = flag("--camera", "[FILE]", "A test picture, or a .y4m or .mjpeg file.", str, False)
    storage_state: str | Path | None = flag("--storage-state", "FILE", "Playwright's saved cookies and storage.")
    browser_arg: Names = repeated("--browser-arg", "ARG", "Start the browser with this. May be repeated.")
    attach: str | None = flag("--attach", "CDP_URL", "Measure in a Chromium that is already running.")

    def with_paths_from(self, folder: Path) -> Self:
        files = {name: getattr(self, name) for name in ("action", "microphone", "camera", "storage_state")}
        moved: dict[str, Any] = {
            name: user_path(file, folder) for name, file in files.items() if isinstance(file, str | Path)
        }
        if self.upload:
            moved["upload"] = {selector: user_path(file, folder) for selector, file in dict(self.upload).items()}
        if self.do:
            moved["do"] = [
                {**each, "file": user_path(each["file"], folder)} if "file" in each else each for each in self.do
            ]
        return replace(self, **moved)


@dataclass(frozen=True)
class Building:
    build: str | None = flag("--build", "COMMAND", "Makes the application's folder, in a copy of this one.")
    package: Names = repeated("--package", "NAME@SPEC", "Build with each of these versions of a package.")
    install_scripts: bool = switch("--install-scripts", "Let packages run their install scripts.")
    build_input: Names = repeated("--build-input", "PATH", "Give each build this ignored or outside file or folder.")
    rebuild: bool = switch(*REBUILD)
    serve: str | None = flag("--serve", "COMMAND", "Starts the server of the URL, which is ended afterwards.")

    @property
    def needs_a_copy(self) -> bool:
        """Whether the project has to be copied. With only `--serve`, the server runs in the project itself."""
        return self.build is not None or bool(self.serve and self.package)


@dataclass(frozen=True)
class Limits:
    max_memory: int | str | None = flag(
        "--max-memory", "SIZE", "End a trial that takes more. Default: 3/4 of what is free."
    )
    timeout: float | None = flag("--timeout", "SECONDS", "The longest that one step may take. Default: 120.", float)
    time_limit: float | None = flag(
        "--time-limit",
        "SECONDS",
        "End a trial's steps, and judge those so far. Default: 900; none with --steps.",
        float,
    )


@dataclass(frozen=True)
class ModelSettings:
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
class Recorded:
    from_results: str | Path | None = flag(
        "--from", "RESULTS", "Take the model, its options, shapes and ort-web from `app`."
    )
    session: int | None = flag("--session", "N", "With --from: which session. Default: the largest.", int)


@dataclass(frozen=True)
class Sweep:
    """Every combination of these is a trial."""

    model: str | Path | None = flag(*OPTIONAL_MODEL)
    scenario: Paths = repeated(*SCENARIO, "cycle")
    ort: Paths = repeated("--ort", "SPEC", "1.22.0, 1.22, latest (default), dev, A..B, all, or a path.", "latest")
    provider: Names = repeated(*PROVIDER)
    bundle: Names = repeated(*BUNDLE)
    dev: bool = switch(*DEV)
    models: Mapping[str, str | Path] | None = table(*WITH_MODELS)

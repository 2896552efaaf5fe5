"""The flags that several verbs share, and their parsing."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, Option

from ortmem.errors import InputError

if TYPE_CHECKING:
    from ortmem.builds.catalog import Catalog
    from ortmem.settings import Settings

_DEFAULT_CDN = "default"


def flag(name: str, metavar: str | None, text: str) -> Any:
    """An option, whose help says its default."""
    return Option(name, metavar=metavar, help=text, show_default=False)


Many = list[str] | None
Model = Annotated[
    str | None,
    Argument(
        metavar="[MODEL]",
        help="A .onnx or .ort file, a URL or hf:OWNER/REPO/PATH. Default: the scenario's own.",
        show_default=False,
    ),
]
Scenarios = Annotated[Many, flag("--scenario", "NAME|FILE", "A built-in name, .toml or .mjs. Default: cycle.")]
Orts = Annotated[Many, flag("--ort", "SPEC", "1.22.0, 1.22, latest (default), dev, A..B, all, or a path.")]
Providers = Annotated[Many, flag("--provider", "NAME", "wasm, webgpu, webnn or native.")]
Bundles = Annotated[Many, flag("--bundle", "NAME", "default, wasm, webgpu, all or jspi.")]
Scenario = Annotated[str | None, get_args(Scenarios)[1]]
Provider = Annotated[str | None, get_args(Providers)[1]]
Bundle = Annotated[str | None, get_args(Bundles)[1]]
Dev = Annotated[bool, flag("--dev", None, "Include dev builds in ranges.")]
Cdn = Annotated[str | None, flag("--cdn", "[BASE]", "Have the page load ort from jsDelivr, or a mirror of it.")]
Steps = Annotated[int | None, flag("--steps", "N", "Measured steps. Default: as many as the verdict needs.")]
Warmup = Annotated[int | None, flag("--warmup", "N", "Steps before those. Default: 10.")]
Threads = Annotated[int | None, flag("--threads", "N", "Wasm threads. Default: 1.")]
Proxy = Annotated[bool | None, flag("--proxy/--no-proxy", None, "Run ort in its proxy worker.")]
Reload = Annotated[bool | None, flag("--reload/--no-reload", None, "Reload the page for each step.")]
Seed = Annotated[int | None, flag("--seed", "N", "Seed of the random inputs. Default: 0.")]
Dims = Annotated[Many, flag("--dim", "NAME=N", "The size of a named dimension.")]
Shapes = Annotated[Many, flag("--shape", "INPUT=1,576", "The shape of an input.")]
Inputs = Annotated[Many, flag("--input", "INPUT=VALUE", "A value to fill it with, a list, or a .npy file.")]
Feedback = Annotated[Many, flag("--feedback", "OUTPUT=INPUT", "Feed an output into the next run.")]
Options = Annotated[Many, flag("--option", "KEY=VALUE", "A session option, such as enableCpuMemArena=false.")]
Params = Annotated[Many, flag("--param", "KEY=VALUE", "A parameter of the scenario.")]
Budgets = Annotated[Many, flag("--budget", "METER=SIZE", "The most that a meter may reach at its peak.")]
MaxMemory = Annotated[
    str | None, flag("--max-memory", "SIZE", "End a trial that takes more. Default: 3/4 of what is free.")
]
Timeout = Annotated[float | None, flag("--timeout", "SECONDS", "The longest that one step may take. Default: 120.")]
Browser = Annotated[str | None, flag("--browser", "PATH", "The Chromium to use; also ORTMEM_BROWSER.")]
Out = Annotated[Path | None, flag("--out", "FOLDER", "Where results go. Default: a new folder in reports/.")]
Resume = Annotated[bool, flag("--resume", None, "Continue --out, measuring only what it lacks.")]
Jobs = Annotated[int, flag("--jobs", "N", "Trials at once, as far as free memory allows. Default: 1.")]
Shard = Annotated[str | None, flag("--shard", "I/N", "Measure every Nth trial, from the Ith. Merge with `report`.")]
Scheduler = Annotated[str | None, flag("--scheduler", "ADDRESS", "Measure on a Dask cluster.")]
Open = Annotated[bool, flag("--open", None, "Open the page in your browser.")]
Export = Annotated[Path | None, flag("--export", "FOLDER", "Write a static page that reproduces it, for a bug report.")]
Json = Annotated[bool, flag("--json", None, "Print one JSON object and nothing else.")]
ExitZero = Annotated[bool, flag("--exit-zero", None, "Exit with 0 on a finding.")]


def fill_bare_cdn(arguments: list[str]) -> list[str]:
    """Give a bare `--cdn` a value, since the parser has no flags whose value is optional."""

    def is_base(word: str) -> bool:
        return "://" in word and not word.startswith("-") and not re.search(r"\.(onnx|ort)([?#]|$)", word)

    return [
        f"--cdn={_DEFAULT_CDN}" if word == "--cdn" and not is_base(following) else word
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False)
    ]


def catalog(cdn: str | None) -> "Catalog":
    """The catalog that `--cdn` asks for."""
    from ortmem.builds.catalog import Catalog
    from ortmem.builds.cdn import default_base

    return Catalog(default_base() if cdn == _DEFAULT_CDN else cdn)


def settings(flags: Mapping[str, Any]) -> "Settings":
    """The settings among a verb's parameters, which are named as `Settings` names its fields."""
    from ortmem.settings import Settings, shape_of, typed

    pairs: dict[str, tuple[str, Callable[[str], Any]]] = {
        "dims": ("--dim NAME=N", str),
        "shapes": ("--shape INPUT=1,576", shape_of),
        "inputs": ("--input INPUT=VALUE", str),
        "feedback": ("--feedback OUTPUT=INPUT", str),
        "options": ("--option KEY=VALUE", typed),
        "params": ("--param KEY=VALUE", typed),
        "budgets": ("--budget METER=SIZE", str),
    }
    given = {name: value for name, value in flags.items() if name in Settings.model_fields and value is not None}
    for name in given.keys() & pairs.keys():
        form, convert = pairs[name]
        given[name] = {key: convert(value) for key, value in (_split(pair, form) for pair in given[name])}
    return Settings.parse(given)


def _split(pair: str, form: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals or not key.strip():
        raise InputError(f'"{pair}" is not of the form {form}.')
    return key.strip(), value

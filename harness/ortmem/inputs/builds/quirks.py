"""What differs between ort-web versions. The page detects the rest by feature."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from semver import Version

from ortmem.schema import ort_features
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.trial import Bundle, Provider

Pick = Callable[[Collection[str]], list[str]]
"""Chooses among the files of a `dist` folder."""

BUNDLE_STEMS: dict[Bundle, str] = {
    "default": "ort",
    "wasm": "ort.wasm",
    "webgpu": "ort.webgpu",
    "all": "ort.all",
    "jspi": "ort.jspi",
}
DEFAULT_BUNDLES: dict[Provider, Bundle] = {"wasm": "default", "webgpu": "webgpu", "webnn": "all"}

_SERVED = re.compile(r"ort(\.(wasm|webgpu|all|jspi))?\.min\.m?js|ort-wasm[\w.-]*\.(wasm|m?js)")
_UNMINIFIED = re.compile(r"ort(\.(wasm|webgpu|all|jspi))?\.m?js")

KNOWN_FILES = (
    *(f"{stem}.min.{ending}" for stem in BUNDLE_STEMS.values() for ending in ("js", "mjs")),
    *(f"ort-wasm{kind}.wasm" for kind in ("", "-simd", "-threaded", "-simd.jsep")),
    *(
        f"ort-wasm-simd-threaded{kind}.{ending}"
        for kind in ("", ".jsep", ".asyncify", ".jspi")
        for ending in ("mjs", "wasm")
    ),
)
"""The served files of every release so far, for a CDN that cannot list its own."""


@dataclass(frozen=True)
class _Limit:
    applies: Callable[[ModelTrial], bool]
    since: Version
    reason: str


_LIMITS = (
    _Limit(
        lambda trial: bool(trial.model.external_data),
        ort_features.EXTERNAL_DATA,
        "cannot load a model with external data",
    ),
    _Limit(lambda trial: trial.provider == "webgpu", ort_features.WEBGPU, "has no working WebGPU provider"),
    _Limit(lambda trial: trial.provider == "webnn", ort_features.WEBNN, "cannot use today's WebNN API"),
)


def served(names: Collection[str]) -> list[str]:
    """The files of a `dist` folder that a page may load: no maps, no Node.js or WebGL bundles."""
    return sorted(
        name
        for name in names
        if _SERVED.fullmatch(name)
        or (_UNMINIFIED.fullmatch(name) and re.sub(r"(\.m?js)$", r".min\1", name) not in names)
    )


def source_maps(names: Collection[str]) -> list[str]:
    return [f"{name}.map" for name in served(names) if f"{name}.map" in names]


def bundle_file(bundle: Bundle, ending: str, names: Collection[str]) -> str | None:
    stem = BUNDLE_STEMS[bundle]
    return next((name for name in (f"{stem}.min.{ending}", f"{stem}.{ending}") if name in names), None)


def lacks_bundle(trial: ModelTrial, names: Collection[str]) -> str | None:
    if bundle_file(trial.bundle, "js", names):
        return None
    return f'ort-web {trial.build.label} has no "{trial.bundle}" bundle. Choose another with --bundle.'


def unsupported(trial: ModelTrial) -> str | None:
    for limit in _LIMITS:
        if limit.applies(trial) and ort_features.lacks(trial.build.version, limit.since):
            return f"ort-web {trial.build.version} {limit.reason}. Use {limit.since} or later."
    return None

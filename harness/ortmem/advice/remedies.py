"""The table of remedies, and the trial that a set of them makes of the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ortmem.advice import convert
from ortmem.errors import choose
from ortmem.settings import merged
from ortmem.trial import Bundle, Trial

BASELINE = "baseline"


@dataclass(frozen=True)
class Remedy:
    """One change to the way a model is loaded."""

    setting: str
    """Remedies for the same setting exclude each other."""
    title: str
    options: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    form: convert.Form | None = None
    bundle: Bundle | None = None


def _level(level: str) -> Remedy:
    return Remedy("optimization level", f'optimization level "{level}"', {"graphOptimizationLevel": level})


REMEDIES = {
    "bytes": Remedy("source", "loading from bytes", params={"from": "bytes"}),
    "external-data": Remedy("form", "external data", form="external-data"),
    "ort-format": Remedy("form", "ORT format", form="ort-format"),
    "no-prepacking": Remedy("prepacking", "no prepacking", {"extra": {"session": {"disable_prepacking": "1"}}}),
    "arena-off": Remedy("arena", "the arena off", {"enableCpuMemArena": False}),
    "arena-on": Remedy("arena", "the arena on", {"enableCpuMemArena": True}),
    "pattern-off": Remedy("memory pattern", "the memory pattern off", {"enableMemPattern": False}),
    "pattern-on": Remedy("memory pattern", "the memory pattern on", {"enableMemPattern": True}),
    **{f"optimization-{level}": _level(level) for level in ("disabled", "basic", "extended")},
    "wasm-bundle": Remedy("bundle", "the wasm-only bundle", bundle="wasm"),
}


def chosen(names: Sequence[str], base: Trial) -> list[str]:
    """The remedies that were asked for, in the table's order; by default, all that the provider can use."""
    asked = {choose("remedy", name, list(REMEDIES)) for name in names}
    usable = {name for name, remedy in REMEDIES.items() if not remedy.bundle or base.provider == "wasm"}
    return [name for name in REMEDIES if name in (asked or usable)]


def name_of(remedies: Sequence[str]) -> str:
    """The name of the variant that has them."""
    return "+".join(name for name in REMEDIES if name in remedies) or BASELINE


def go_together(remedies: Sequence[str]) -> bool:
    """Whether no setting is set twice."""
    return len({REMEDIES[name].setting for name in remedies}) == len(remedies)


def applied(base: Trial, remedies: Sequence[str]) -> Trial:
    """A variant's trial. Blocks while a model is converted."""
    trial = base.model_copy(update={"variant": name_of(remedies)})
    for remedy in (REMEDIES[name] for name in remedies):
        changed = {
            "options": merged(trial.options, remedy.options),
            "params": {**trial.params, **remedy.params},
            "bundle": remedy.bundle or trial.bundle,
            "model": convert.converted(base, remedy.form) if remedy.form else trial.model,
        }
        trial = trial.model_copy(update=changed)
    return trial

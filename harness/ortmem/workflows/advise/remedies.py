"""The table of remedies, and the trial that a set of them makes of the baseline."""

from collections.abc import Sequence

from ortmem.inputs.settings import merged
from ortmem.schema.advice import BASELINE, PADDED, REMEDIES
from ortmem.schema.model_trials import ModelTrial
from ortmem.util.errors import choose
from ortmem.workflows.advise import convert


def selected(names: Sequence[str], base: ModelTrial) -> list[str]:
    """The remedies that were asked for, in the table's order; by default, all that the provider can use."""
    asked = {choose("remedy", name, list(REMEDIES)) for name in names}
    usable = {
        name
        for name, remedy in REMEDIES.items()
        if remedy.provider in (None, base.provider) and (not remedy.fixes_dimensions or _named_sizes(base))
    }
    # A variant takes two minutes in WebKit, where these two are what differs from other browsers.
    usable = usable & {"wasm-bundle", PADDED} if base.engine == "webkit" else usable - {PADDED}
    return [name for name in REMEDIES if name in (asked or usable)]


def name_of(remedies: Sequence[str]) -> str:
    """The name of the variant that has them."""
    return "+".join(name for name in REMEDIES if name in remedies) or BASELINE


def go_together(remedies: Sequence[str]) -> bool:
    """Whether no setting is set twice."""
    return len({REMEDIES[name].setting for name in remedies}) == len(remedies)


def applied(base: ModelTrial, remedies: Sequence[str]) -> ModelTrial:
    """A variant's trial. Blocks while a model is converted."""
    trial = base.model_copy(update={"variant": name_of(remedies)})
    for remedy in (REMEDIES[name] for name in remedies):
        fixed = {"freeDimensionOverrides": _named_sizes(base)} if remedy.fixes_dimensions else {}
        has_its_form = "external" in remedy.params and base.model.external_data
        changed = {
            "options": merged(trial.options, {**remedy.options, **fixed}),
            "params": {**trial.params, **remedy.params},
            "padded": remedy.pads or trial.padded,
            "bundle": remedy.bundle or trial.bundle,
            "model": trial.model if has_its_form or not remedy.form else convert.converted(base, remedy.form),
        }
        trial = trial.model_copy(update=changed)
    return trial


def _named_sizes(trial: ModelTrial) -> dict[str, int]:
    return {
        name: size for feed in trial.model.feeds for name, size in zip(feed.symbols, feed.dims, strict=False) if name
    }

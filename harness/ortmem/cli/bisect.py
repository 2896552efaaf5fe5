"""`ortmem bisect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ortmem.cli import options as flags
from ortmem.errors import InputError, choose

if TYPE_CHECKING:
    from ortmem.progress import Progress

_LEVEL_STEPS = 5
"""A level needs no verdict, and the same number of steps on every build."""
_ONLY_BISECT = ("--good=", "--bad=", "--meter=", "--dev", "--out=", "--resume", "--json", "--open", "--scheduler=")


def bisect(
    good: Annotated[str, typer.Option(metavar="VERSION", help="A version without the problem.", show_default=False)],
    bad: Annotated[str, typer.Option(metavar="VERSION", help="One with it, older or newer.", show_default=False)],
    model: flags.Model = None,
    scenario: flags.Scenario = None,
    meter: Annotated[
        str | None, typer.Option(metavar="NAME", help="Follow a meter's peak, or wasm_max, and not the verdict.")
    ] = None,
    dev: flags.Dev = False,
    provider: flags.Provider = None,
    bundle: flags.Bundle = None,
    cdn: flags.Cdn = None,
    steps: flags.Steps = None,
    warmup: flags.Warmup = None,
    threads: flags.Threads = None,
    proxy: flags.Proxy = None,
    reload: flags.Reload = None,
    dims: flags.Dims = None,
    shapes: flags.Shapes = None,
    inputs: flags.Inputs = None,
    feedback: flags.Feedback = None,
    seed: flags.Seed = None,
    options: flags.Options = None,
    params: flags.Params = None,
    budgets: flags.Budgets = None,
    max_memory: flags.MaxMemory = None,
    timeout: flags.Timeout = None,
    browser: flags.Browser = None,
    scheduler: flags.Scheduler = None,
    out: flags.Out = None,
    resume: flags.Resume = False,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Find the version that brought or fixed a verdict, passed a --budget, or moved a --meter.

    Exits with 0 when it finds the pair, 2 when the ends do not differ, 125 when an end cannot be measured.
    """
    settings = flags.settings(locals())

    from ortmem import bisection
    from ortmem.analysis.symptoms import LEVELS
    from ortmem.batch import Batch, Place
    from ortmem.browser.find import chosen
    from ortmem.cli import output, session
    from ortmem.meters import COUNTED_METERS
    from ortmem.plan import Plan, catalog_for
    from ortmem.record import Record
    from ortmem.results import writing

    if meter and budgets:
        raise InputError("--meter finds its own threshold, and --budget gives one. Use one of them.")
    followed = choose("meter", meter.replace("-", "_"), LEVELS) if meter else None
    place = Place(chosen(browser), scheduler=scheduler)
    listed = [[name] if name else [] for name in (scenario, provider, bundle)]
    plan = Plan(model, listed[0], listed[1], listed[2], settings, counted=followed in COUNTED_METERS)
    (trial,) = plan.trials([flags.catalog(cdn).published("")])
    catalog = catalog_for(trial.provider, flags.catalog(cdn))
    pinned = []
    if followed and trial.steps is None:
        trial, pinned = trial.model_copy(update={"steps": _LEVEL_STEPS}), ["--steps", str(_LEVEL_STEPS)]
    line = catalog.line(good, bad, dev=dev)
    for warning in catalog.warnings:
        output.tell(f"ortmem: {warning}")

    async def work(progress: "Progress") -> bisection.Bisection:
        async with place.open() as bench:

            async def measure(version: str, repeat: int) -> Record:
                one = trial.model_copy(update={"build": catalog.published(version), "repeat": repeat})
                return (await Batch(bench, store, progress).measure([one]))[0]

            return await bisection.bisect(line, measure, meter=followed, budgets_only=bool(budgets))

    with writing(out, resume=resume, command=session.stored_command()) as store:
        found = session.measuring(store, work).dated(catalog.dates)
        if pair := [word for version in found.chronological for word in ("--ort", version)]:
            verb = "profile" if followed in COUNTED_METERS else "run"
            reproduce = session.command(verb, without=_ONLY_BISECT, more=[*pinned, *pair])
            found = found.model_copy(update={"reproduce": reproduce})
        store.conclude(found.model_dump())
    session.show(store.contents, as_json=as_json)
    raise session.leave(store.contents, opens=opens, exit_zero=exit_zero)

"""`ortmem advise`."""

from typing import Annotated

from typer import Argument

from ortmem.cli import options as flags

Model = Annotated[str, Argument(metavar="MODEL", help="A .onnx or .ort file, a URL or hf:OWNER/REPO/PATH.")]
Ort = Annotated[str, flags.flag("--ort", "SPEC", "One version, such as 1.22.0 or latest (default), or a path.")]
Provider = Annotated[str, flags.flag("--provider", "NAME", "wasm (default) or webgpu.")]
Tried = Annotated[flags.Many, flags.flag("--try", "REMEDY", "Try only this one, such as external-data. Default: all.")]
Tolerance = Annotated[float | None, flags.flag("--tolerance", "SHARE", "How far a float may be off. Default: 0.001.")]
Runs = Annotated[int | None, flags.flag("--steps", "N", "Runs of each variant, after two to warm up. Default: 6.")]


def advise(
    model: Model,
    ort: Ort = "latest",
    provider: Provider = "wasm",
    bundle: flags.Bundle = None,
    tried: Tried = None,
    tolerance: Tolerance = None,
    steps: Runs = None,
    threads: flags.Threads = None,
    dims: flags.Dims = None,
    shapes: flags.Shapes = None,
    inputs: flags.Inputs = None,
    feedback: flags.Feedback = None,
    seed: flags.Seed = None,
    options: flags.Options = None,
    budgets: flags.Budgets = None,
    max_memory: flags.MaxMemory = None,
    timeout: flags.Timeout = None,
    browser: flags.Browser = None,
    out: flags.Out = None,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Try the ways to use less memory on a model, and write out the best one.

    Exits with 1 if the best is over a budget or leaks, and with 125 if no variant could be checked.
    """
    settings = flags.settings(locals())

    from ortmem.advice import measure, remedies
    from ortmem.analysis.outputs import DEFAULT_TOLERANCE
    from ortmem.batch import Place
    from ortmem.browser.find import chosen
    from ortmem.cli import session
    from ortmem.plan import Plan
    from ortmem.results import writing

    allowed = DEFAULT_TOLERANCE if tolerance is None else tolerance
    place = Place(chosen(browser))
    plan = Plan(model, [measure.scenario()], [provider], [bundle] if bundle else [], settings)
    base = measure.baseline(session.trials(plan, flags.catalog(None), [ort], dev=False), allowed)
    names = remedies.chosen(tried or [], base)
    with writing(out, command=session.stored_command()) as store:
        session.measuring(store, lambda progress: measure.advise(base, names, allowed, place, store, progress))
    session.show(store.contents, as_json=as_json)
    raise session.leave(store.contents, opens=opens, exit_zero=exit_zero)

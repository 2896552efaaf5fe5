"""`ortmem profile`."""

from ortmem.cli import options as flags


def profile(
    model: flags.Model = None,
    scenario: flags.Scenarios = None,
    ort: flags.Orts = None,
    provider: flags.Providers = None,
    bundle: flags.Bundles = None,
    dev: flags.Dev = False,
    steps: flags.Steps = None,
    warmup: flags.Warmup = None,
    threads: flags.Threads = None,
    proxy: flags.Proxy = None,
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
    out: flags.Out = None,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Find who allocates: in each step, in a leak, and at the peak of a create or a run.

    Serves a copy of the wasm file with its allocator wrapped. Exits as `run` does.
    """
    settings = flags.settings(locals())

    from ortmem.batch import Place
    from ortmem.browser.find import chosen
    from ortmem.cli import session
    from ortmem.plan import Plan
    from ortmem.profiling import measure
    from ortmem.results import writing

    place = Place(chosen(browser))
    plan = Plan(model, scenario or [], provider or [], bundle or [], settings, counted=True)
    trials = session.trials(plan, flags.catalog(None), ort, dev=dev)
    measure.check(trials)
    with writing(out, command=session.stored_command()) as store:
        session.measuring(store, lambda progress: measure.profile_all(plan, trials, place, store, progress))
    session.show(store.contents, as_json=as_json)
    raise session.leave(store.contents, opens=opens, exit_zero=exit_zero)

"""`ortmem run`."""

from ortmem.cli import options as flags


def run(
    model: flags.Model = None,
    scenario: flags.Scenarios = None,
    ort: flags.Orts = None,
    provider: flags.Providers = None,
    bundle: flags.Bundles = None,
    dev: flags.Dev = False,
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
    jobs: flags.Jobs = 1,
    shard: flags.Shard = None,
    scheduler: flags.Scheduler = None,
    out: flags.Out = None,
    resume: flags.Resume = False,
    export: flags.Export = None,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Measure a model's memory, and say whether it leaks.

    --scenario, --ort, --provider and --bundle may be repeated; every combination is a trial.
    Exits with 0 for nothing unexpected, 1 for a finding, 2 for bad input, 125 if nothing was measured.
    """
    settings = flags.settings(locals())

    from ortmem.batch import Place, parse_shard, sweep
    from ortmem.browser.find import chosen
    from ortmem.builds.versions import is_range, normalise
    from ortmem.cli import session
    from ortmem.plan import Plan
    from ortmem.results import writing

    place, part = Place(chosen(browser), jobs, scheduler), parse_shard(shard)
    plan = Plan(model, scenario or [], provider or [], bundle or [], settings)
    trials = session.trials(plan, flags.catalog(cdn), ort, dev=dev)
    with writing(out, resume=resume, command=session.stored_command()) as store:
        if export:
            session.export(trials, export)
        session.measuring(store, lambda progress: sweep(trials, part, place, store, progress))
    ranged = any(is_range(normalise(spec)) and "/" not in spec for spec in ort or [])
    session.show(store.contents, as_json=as_json, as_sweep=ranged)
    raise session.leave(store.contents, opens=opens, exit_zero=exit_zero)

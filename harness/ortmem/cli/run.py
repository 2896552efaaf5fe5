"""`ortmem run`."""

import json

import typer

from ortmem.cli import options as flags
from ortmem.errors import Exit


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
    out: flags.Out = None,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Measure a model's memory, and say whether it leaks.

    --scenario, --ort, --provider and --bundle may be repeated; every combination is a trial.
    Exits with 0 for nothing unexpected, 1 for a finding, 2 for bad input, 125 if nothing was measured.
    """
    settings = flags.settings(locals())

    from ortmem.background import run_blocking
    from ortmem.batch import measure_all
    from ortmem.browser.find import chosen
    from ortmem.cli import output, progress
    from ortmem.plan import Plan
    from ortmem.reports import terminal
    from ortmem.results import Results
    from ortmem.store import Store

    program = chosen(browser)
    plan = Plan(model, scenario or [], provider or [], bundle or [], settings)
    catalog = flags.catalog(cdn)
    trials = plan.trials(catalog.resolve_all(ort or [], dev=dev))
    for warning in catalog.warnings:
        output.tell(f"ortmem: {warning}")
    with Store.create(out) as store:
        try:
            with progress.showing(len(trials)) as shown:
                run_blocking(measure_all(trials, store, program, shown))
        except KeyboardInterrupt:
            kept = f" {len(store.records)} of {len(trials)} trials are in {store.folder}." * bool(store.records)
            output.tell(f"ortmem: interrupted.{kept}")
            raise typer.Exit(Exit.INTERRUPTED) from None

    results = Results(store.records, store.folder)
    if as_json:
        typer.echo(json.dumps(results.to_dict(), indent=2))
        for record in store.records:
            if record.result.error and not record.result.expected:
                output.tell("\n".join([f"{terminal.title(record.trial)}:", *record.result.findings]))
    else:
        output.out.print(terminal.report(store.records))
        output.out.print(terminal.plain(f"\nResults: {store.folder}", "dim"), soft_wrap=True)
    raise typer.Exit(Exit.OK if exit_zero and results.exit_status == Exit.FINDING else results.exit_status)

"""`ortmem serve`."""

from typing import Annotated

import typer

from ortmem.cli import options as flags


def serve(
    model: flags.Model = None,
    scenario: flags.Scenarios = None,
    ort: flags.Orts = None,
    provider: flags.Provider = None,
    bundle: flags.Bundle = None,
    dev: flags.Dev = False,
    cdn: flags.Cdn = None,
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
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Listen there; 0.0.0.0 for a phone.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="0 for any. Default: 8765 if free.", show_default=False),
    ] = None,
    export: flags.Export = None,
    opens: flags.Open = False,
) -> None:
    """Serve pages on which to create, run and release sessions by hand, in any browser.

    Every built-in scenario and release is offered; what is named here comes first. With --export, writes a
    static page and serves nothing.
    """
    settings = flags.settings(locals())

    import asyncio
    from contextlib import suppress

    from ortmem import hosts
    from ortmem.background import run_blocking
    from ortmem.cli import output, session
    from ortmem.live.app import serving
    from ortmem.live.offer import Offer
    from ortmem.plan import Plan

    catalog = flags.catalog(cdn)
    plan = Plan(model, scenario or [], [provider] if provider else [], [bundle] if bundle else [], settings)
    trials = session.trials(plan, catalog, ort, dev=dev)
    if export:
        session.export(trials, export)
        return
    offer = Offer(model, scenario or [], trials, settings, catalog)
    offer.defaults |= {
        key: getattr(trials[0], key) for key, named in (("provider", provider), ("bundle", bundle)) if named
    }
    address = host.strip().strip("[]") or "0.0.0.0"

    async def listen() -> None:
        async with serving(offer, address, hosts.usual_port(address) if port is None else port) as url:
            if not hosts.is_loopback(address):
                output.tell(hosts.warning(address, url))
            typer.echo(f"Serving on {url}")
            output.tell("Press Ctrl-C to stop.")
            if opens:
                await asyncio.to_thread(output.open_page, url)
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        run_blocking(listen())

"""Serves until Ctrl-C; or with `export`, writes the pages and returns."""

import asyncio
from contextlib import suppress

from ortmem.jobs.export import export
from ortmem.jobs.session import Caller, open_catalog, plan_of, settings_of
from ortmem.measure.server import origin_guard
from ortmem.util.background import in_thread, run_blocking
from ortmem.util.errors import InputError
from ortmem.util.flags import listed
from ortmem.verbs.serve import ServeRequest
from ortmem.verbs.serve.offer import Offer
from ortmem.verbs.serve.routes import serving

_HIGHEST_PORT = 65535


def perform(request: ServeRequest, caller: Caller) -> None:
    if not 0 <= (request.port or 0) <= _HIGHEST_PORT:
        raise InputError(f"--port must be from 0 to {_HIGHEST_PORT}, not {request.port}.")
    sweep, catalog = request.sweep, open_catalog(request.cdn, caller.progress)
    trials = plan_of(request).resolved(catalog, listed(sweep.ort), dev=sweep.dev)
    if request.export:
        export(trials, request.export, caller.progress)
        return
    model = None if sweep.model is None else str(sweep.model)
    offer = Offer(model, listed(sweep.scenario), trials, settings_of(request), catalog)
    offer.defaults |= {key: getattr(trials[0], key) for key in ("provider", "bundle") if getattr(sweep, key)}
    host = request.host.strip().strip("[]") or "0.0.0.0"

    async def listen() -> None:
        async with serving(offer, host, origin_guard.usual_port(host) if request.port is None else request.port) as url:
            if not origin_guard.is_loopback(host):
                caller.progress.warn(origin_guard.warning(host, url))
            await in_thread(caller.progress.serving, url)
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        run_blocking(listen())

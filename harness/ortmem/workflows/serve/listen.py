"""From a request to the running server."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ortmem.measure.progress import Progress
from ortmem.measure.server import origin_guard
from ortmem.util.background import run_blocking
from ortmem.util.errors import InputError
from ortmem.workflows.flags import listed
from ortmem.workflows.planning import open_catalog, plan_of, settings_of
from ortmem.workflows.requests import ServeRequest
from ortmem.workflows.serve.export import export
from ortmem.workflows.serve.offer import Offer
from ortmem.workflows.serve.routes import serving

_HIGHEST_PORT = 65535


def serve(request: ServeRequest, progress: Progress, on_listening: Callable[[str], None]) -> None:
    """Serve until Ctrl-C; or with `export`, write the pages and return. `on_listening` gets the address."""
    if not 0 <= (request.port or 0) <= _HIGHEST_PORT:
        raise InputError(f"--port must be from 0 to {_HIGHEST_PORT}, not {request.port}.")
    catalog = open_catalog(request.cdn, progress)
    trials = plan_of(request).resolved(catalog, listed(request.ort), dev=request.dev)
    if request.export:
        export(trials, request.export, progress)
        return
    model = None if request.model is None else str(request.model)
    offer = Offer(model, listed(request.scenario), trials, settings_of(request), catalog)
    offer.defaults |= {key: getattr(trials[0], key) for key in ("provider", "bundle") if getattr(request, key)}
    host = request.host.strip().strip("[]") or "0.0.0.0"

    async def listen() -> None:
        async with serving(offer, host, origin_guard.usual_port(host) if request.port is None else request.port) as url:
            if not origin_guard.is_loopback(host):
                progress.warn(origin_guard.warning(host, url))
            await asyncio.to_thread(on_listening, url)
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        run_blocking(listen())

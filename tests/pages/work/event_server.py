"""Serves this folder. /ask answers at once, and its real answer comes later, in parts, as server events."""

import asyncio
import socket
from pathlib import Path

from aiohttp import web

questions = asyncio.Queue()


async def ask(request):
    questions.put_nowait(int(request.query["delay"]) / 1000)
    return web.Response(status=202)


async def events(request):
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await stream.prepare(request)
    while delay := await questions.get():
        for part, pause in (("a", delay), ("b", 0.06), ("end", 0.06)):
            await asyncio.sleep(pause)
            await stream.write(f"data: {part}\n\n".encode())


application = web.Application()
application.add_routes([web.get("/ask", ask), web.get("/events", events), web.static("/", Path(__file__).parent)])
listening = socket.create_server(("127.0.0.1", 0))
print(f"Serving on http://127.0.0.1:{listening.getsockname()[1]}/index.html", flush=True)
web.run_app(application, sock=listening, print=None, shutdown_timeout=0.1)

"""Serves this folder, and a WebSocket that answers a question late and in parts. It prints its address."""

import asyncio
import socket
from pathlib import Path

from aiohttp import web


async def chat(request):
    channel = web.WebSocketResponse()
    await channel.prepare(request)
    async for message in channel:
        for pause, part in [(0.25, "one"), (0.07, "two"), (0.07, "end")] if message.data == "question" else ():
            await asyncio.sleep(pause)
            await channel.send_str(part)
    return channel


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.get("/chat", chat), web.static("/", Path(__file__).parent)])
    listening = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listening.getsockname()[1]}/index.html", flush=True)
    web.run_app(app, sock=listening, print=None)

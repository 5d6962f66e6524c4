"""A worker's answers to liveness and readiness checks."""

import asyncio
import socket

from aiohttp import web

from streams.readiness import Readiness


async def answer_probes(listener: socket.socket, readiness: Readiness) -> None:
    async def live(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(request: web.Request) -> web.Response:
        fault = await readiness.fault()
        return web.Response(status=503 if fault else 200, text=fault or "ok")

    app = web.Application()
    app.add_routes([web.get("/healthz", live), web.get("/readyz", ready)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    await asyncio.Event().wait()

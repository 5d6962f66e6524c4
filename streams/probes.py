"""A worker's answers to liveness and readiness checks."""

import asyncio
import socket

from aiohttp import web

from storage.database import Database
from storage.schema import require_current
from streams.kafka.cluster import Cluster
from upstander.core.errors import UpstanderError


async def answer_probes(listener: socket.socket, database: Database, cluster: Cluster) -> None:
    async def live(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(request: web.Request) -> web.Response:
        service = "Postgres"
        try:
            async with database.transaction() as connection:
                await require_current(connection)
            service = "Kafka"
            async with cluster.admin() as admin:
                await admin.describe_cluster()
        except UpstanderError:
            return web.Response(status=503, text=f"{service} cannot be used")
        return web.Response(text="ok")

    app = web.Application()
    app.add_routes([web.get("/healthz", live), web.get("/readyz", ready)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    await asyncio.Event().wait()

"""A Faust agent that does nothing. It prints its messages a second, and ends.

`python -m benchmarks.speed.ceiling stock|ours COUNT`, with a deployment's settings.
"""

import asyncio
import os
import sys
import time
from typing import Any

import faust

from streams.kafka.cluster import POSTS, Cluster
from streams.kafka.consumer import new_app, run_app
from upstander.core.settings import load_settings


def main(kind: str, count: int) -> None:
    settings, loop = load_settings(), asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    cluster = Cluster(settings)
    app = new_app(cluster, settings, faust.App) if kind == "stock" else new_app(cluster, settings)

    @app.agent(app.topic(cluster.topic(POSTS)))
    async def idle(stream: faust.StreamT[Any]) -> None:
        seen, began = 0, 0.0
        async for value in stream:
            seen, began = seen + (1 if kind == "stock" else len(value)), began or time.perf_counter()
            if seen >= count:
                print(seen / (time.perf_counter() - began), flush=True)
                os._exit(0)

    run_app(app, loop)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

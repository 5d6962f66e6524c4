"""Liveness, readiness and Prometheus metrics for the whole deployment."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response, Security
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy.ext.asyncio import AsyncConnection

from dashboards.context import BEARER, ServicesDep, needs
from dashboards.failures import Failure
from storage.metrics import counts, measurements
from storage.pipeline import feeds, outbox
from storage.review import queue
from streams.kafka.cluster import Cluster
from streams.kafka.lag import read_lag
from upstander.core.access import Scope
from upstander.core.errors import UpstanderError

router = APIRouter(default_response_class=PlainTextResponse)
_BROKER_SECONDS = 8.0  # within Prometheus's default timeout
_Family = type[GaugeMetricFamily] | type[CounterMetricFamily]


@router.get("/healthz")
async def live() -> str:
    return "ok"


@router.get("/readyz")
async def ready(services: ServicesDep) -> Response:
    if fault := await services.readiness.fault():
        return JSONResponse(Failure(code="unavailable", detail=fault).model_dump(), 503)
    return PlainTextResponse("ok")


@router.get("/metrics")
async def metrics(
    request: Request,
    services: ServicesDep,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Security(BEARER)],
) -> Response:
    """What cannot be read is left out, never given as zero."""
    if request.scope["server"][1] != services.metrics_port:
        await needs(Scope.METRICS)(request, services, bearer)
    found: list[Metric] = []
    answers = {"kafka": False, "postgres": False}
    with suppress(UpstanderError, TimeoutError):
        async with asyncio.timeout(_BROKER_SECONDS):
            lag = await read_lag(Cluster(services.settings))
        found += [
            GaugeMetricFamily(
                "upstander_lag_posts", "Posts not yet handled, read from the broker", lag.posts
            ),
            GaugeMetricFamily("upstander_oldest_unhandled_seconds", "Of a message in Kafka", lag.seconds),
        ]
        answers["kafka"] = True
    with suppress(UpstanderError):
        async with services.database.transaction(snapshot=True) as tx:
            found += await _stored(tx) + await _feeds(tx)
        answers["postgres"] = True
    found.append(
        _labelled("upstander_service_up", "Whether the service answered", "service", answers.items())
    )
    return Response(generate_latest(_Collected(found)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _stored(tx: AsyncConnection) -> list[Metric]:
    now = await counts.gauges(tx)
    found: list[Metric] = [
        CounterMetricFamily("upstander_posts", "Distinct posts received", now["posts"]),
        CounterMetricFamily("upstander_flagged_posts", "Posts flagged", now["flagged"]),
        CounterMetricFamily(
            "upstander_unsupported_posts",
            "Posts in a language that no model reads",
            now["posts"] - now["scored"],
        ),
        GaugeMetricFamily(
            "upstander_lag_incidents", "Incidents whose roles are out of date", now["unassessed"]
        ),
        GaugeMetricFamily(
            "upstander_oldest_outbox_seconds", "How long it has been due", await outbox.longest_wait(tx)
        ),
        CounterMetricFamily(
            "upstander_expired_posts", "Deleted by Kafka before they were read", now["expired"]
        ),
        GaugeMetricFamily("upstander_dead_letters", "Dead letters stored", now["dead_letters"]),
        GaugeMetricFamily("upstander_failed_alerts", "Deliveries given up on", now["failed"]),
        GaugeMetricFamily("upstander_oldest_undelivered_alert_seconds", "Its age", now["oldest"]),
        _labelled(
            "upstander_undelivered_alerts",
            "Alerts still to send",
            "to",
            [(to, now[to]) for to in ("topic", "subscriptions")],
        ),
        _labelled("upstander_incidents", "Incidents stored", "status", (await queue.counts(tx)).items()),
    ]
    for histogram in (measurements.BATCH_SIZE, measurements.ALERT_SECONDS):
        within, total = await measurements.read(tx, histogram)
        buckets = list(zip(map(floatToGoString, histogram.bounds), within, strict=True))
        found.append(HistogramMetricFamily(f"upstander_{histogram.name}", histogram.meaning, buckets, total))
    return found


async def _feeds(tx: AsyncConnection) -> list[Metric]:
    """A feed that was stopped on purpose keeps its totals, but is neither silent nor behind."""
    every = await feeds.read_all(tx)
    expected = [feed for feed in every if feed["state"] != "stopped"]
    kinds: list[tuple[_Family, dict[str, str], list[dict[str, Any]]]] = [
        (CounterMetricFamily, feeds.TOTALS, every),
        (GaugeMetricFamily, feeds.GAUGES, expected),
    ]
    return [
        _labelled(f"upstander_feed_{name}", meaning, "feed", ((f["name"], f[name]) for f in shown), kind)
        for kind, figures, shown in kinds
        for name, meaning in figures.items()
    ]


def _labelled(
    name: str,
    meaning: str,
    label: str,
    values: Iterable[tuple[str, float]],
    kind: _Family = GaugeMetricFamily,
) -> Metric:
    family = kind(name, meaning, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family


@dataclass
class _Collected(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics

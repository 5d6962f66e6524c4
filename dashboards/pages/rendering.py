"""Filling in templates. Everything is escaped, and nothing is marked safe."""

from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any
from zoneinfo import ZoneInfo

import jinja2
from babel.dates import format_timedelta
from starlette.requests import Request
from starlette.responses import HTMLResponse

from dashboards.audit_wording import details
from dashboards.language import in_post_language, language_of, translations
from dashboards.links import link, web_host
from dashboards.wording import delivery_result, explanation, label
from upstander.core.access import Language


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    actor, language = getattr(request.state, "actor", None), language_of(request)
    zone = ZoneInfo(actor.account.time_zone) if actor else UTC

    def vary(**changes: object) -> str:
        """This page's address with some parameters changed, from its first page."""
        query = {name: request.query_params.getlist(name) for name in request.query_params}
        return link(request.url.path, **query | {"cursor": None, "start": None} | changes)

    page = environment_for(language).get_template(f"{template}.html")
    return HTMLResponse(
        page.render(
            request=request,
            actor=actor,
            csrf=getattr(request.state, "csrf", ""),
            language=language,
            now=datetime.now(UTC),
            local=lambda moment, pattern="%Y-%m-%d %H:%M": moment.astimezone(zone).strftime(pattern),
            vary=vary,
            **values,
        ),
        status,
    )


@cache
def environment_for(language: Language) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dashboards"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.i18n"],
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.install_gettext_translations(translations(language), newstyle=True)  # type: ignore[attr-defined]
    environment.globals["link"] = link
    environment.globals["remembered"] = cache  # for a macro, while one page is filled in
    environment.globals["explanation"] = partial(explanation, language)
    environment.filters |= {
        "worded": partial(in_post_language, language),
        "result": partial(delivery_result, language),
        "label": partial(label, language),
        "duration": partial(_duration, language),
        "details": partial(details, language),
        "host": web_host,
        "number": "{:,.0f}".format,
    }
    return environment


def _duration(language: Language, span: timedelta | float) -> str:
    span = span if isinstance(span, timedelta) else timedelta(seconds=span)
    return format_timedelta(max(span, timedelta(0)), format="short", threshold=1.5, locale=language)

"""Alerts as chat messages, through Apprise."""

import asyncio
import json
import os
import re
import sys
from collections import Counter
from urllib.parse import unquote

from storage.alerts.deliveries import Outcome
from streams.delivery.addresses import Networks
from upstander.core import outline
from upstander.core.errors import InvalidError
from upstander.core.incident import Alert

# Only services that are reached over HTTP. Apprise has others that drive the desktop or write local files.
SCHEMES = (
    "dingtalk",
    "discord",
    "feishu",
    "gchat",
    "json",
    "jsons",
    "lark",
    "mmost",
    "mmosts",
    "rocket",
    "rockets",
    "slack",
    "tgram",
    "wecombot",
    "workflows",
    "zulip",
)
_TIMEOUT_SECONDS = 40.0
_MOST_BYTES = 2000  # WeCom takes 2,048 bytes, and Discord 2,000 characters
_SHOWN, _SHOWN_CHARACTERS = 5, 140
# The full-width twins look the same, and no chat takes them for a mention, a link or markup.
_INERT = {ord(mark): ord(mark) + 0xFEE0 for mark in "@<>&*_~`[]()|#\\:./{}"}


def check(url: str) -> None:
    from apprise import Apprise  # slow to import, and a worker leaves it to the sending process

    if url.partition("://")[0] not in SCHEMES:
        raise InvalidError(
            "An address starts with one of these: %(schemes)s.",
            schemes=", ".join(("https", "http", *SCHEMES)),
        )
    # A template is a file that Apprise would read from this machine, or fetch.
    if re.search(
        r"[?&;]\s*template\b", unquote(url).replace("+", " "), re.IGNORECASE
    ) or not Apprise.instantiate(url):
        raise InvalidError("Apprise cannot use that address, or it names a template.")


def message(alert: Alert) -> tuple[str, str]:
    """A title and a body."""
    title, lines = alert.type.replace(".", " ").capitalize(), []
    if alert.decision:
        lines.append(f"Decision: {alert.decision.outcome} ({_inert(alert.decision.reason)})")
        verbs = ("Taken back", "Restored") if alert.type == "incident.undone" else ("Actions", "Taken back")
        for verb, some in zip(verbs, (alert.decision.actions, alert.decision.reversed), strict=True):
            if counts := Counter(action.type for action in some):
                lines.append(f"{verb}: {', '.join(f'{n} × {_inert(kind)}' for kind, n in counts.items())}")
    if appeal := alert.appeal:
        lines.append(
            f"Appeal against {_inert(appeal.action.type)}: {appeal.outcome} ({_inert(appeal.reason)})"
        )
    if incident := alert.incident:
        title += f": {incident.severity}"
        terms = ", ".join(term.replace("_", "-") for term in (*incident.kinds, *incident.reasons))
        lines += [incident.explanation, f"On {_inert(incident.platform)}: {terms}"]
        for part, names in outline.people(incident).items():
            more = " and others" if len(names) > _SHOWN else ""
            lines.append(f"{part.capitalize()}: {', '.join(map(_inert, names[:_SHOWN]))}{more}")
        if posts := outline.posts(incident):
            lines.append(f"Posts: {', '.join(posts)}")
        texts = [(text, post) for post in incident.posts if (text := (alert.texts or {}).get(post.id))]
        lines += [
            f"“{_inert(text)}” ({outline.describe_post(post) or 'harmless'})" for text, post in texts[:_SHOWN]
        ]
    link = alert.link or alert.incident_id
    while lines and len("\r\n".join([title, *lines, link]).encode()) > _MOST_BYTES:
        lines.pop()  # the texts go first
    return title, "\n".join([*lines, link])


async def send(url: str, alert: Alert, allowed: Networks) -> Outcome:
    """In a process of its own, where every connection can be checked, and which can be ended if it hangs."""
    title, body = message(alert)
    job = {"url": url, "title": title, "body": body, "allowed": list(map(str, allowed))}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "streams.delivery.notify"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        # A proxy would connect on our behalf, unchecked.
        env={name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")},
    )
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            result, _ = await process.communicate(json.dumps(job).encode())
    except TimeoutError:
        return Outcome(delivered=False, result=f"no answer within {_TIMEOUT_SECONDS:.0f} s")
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        return Outcome(delivered=False, result="Apprise failed")
    return Outcome.model_validate_json(result)


def _inert(text: str) -> str:
    short = text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"
    return "".join(c if c.isprintable() else " " for c in short).translate(_INERT)

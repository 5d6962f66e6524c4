"""The discovery document, from which Google's libraries build a client of Perspective API."""

from typing import Any

from fastapi import APIRouter, Request
from yarl import URL

from dashboards.api.perspective import ANALYZE, VERSION
from dashboards.context import ServicesDep
from dashboards.envelopes import DISCOVERY_PATH
from upstander.core.errors import NotFoundError
from upstander.local.sockets import LOOPBACK

router = APIRouter(tags=["Perspective"])
_NAME = "commentanalyzer"
_STRING, _NUMBER, _BOOLEAN, _INTEGER = ({"type": kind} for kind in ("string", "number", "boolean", "integer"))
_STRINGS = {"type": "array", "items": _STRING}
_SCHEMAS: dict[str, dict[str, object]] = {
    "AnalyzeCommentRequest": {
        "comment": {"$ref": "TextEntry"},
        "requestedAttributes": {"type": "object", "additionalProperties": {"$ref": "AttributeParameters"}},
        "languages": _STRINGS,
        "clientToken": _STRING,
        "doNotStore": _BOOLEAN,
        "dropUnsupportedAttributes": _BOOLEAN,
    },
    "TextEntry": {"text": _STRING, "type": _STRING},
    "AttributeParameters": {"scoreType": _STRING, "scoreThreshold": _NUMBER},
    "AnalyzeCommentResponse": {
        "attributeScores": {"type": "object", "additionalProperties": {"$ref": "AttributeScores"}},
        "languages": _STRINGS,
        "detectedLanguages": _STRINGS,
        "clientToken": _STRING,
    },
    "AttributeScores": {
        "summaryScore": {"$ref": "Score"},
        "spanScores": {"type": "array", "items": {"$ref": "SpanScore"}},
    },
    "SpanScore": {"begin": _INTEGER, "end": _INTEGER, "score": {"$ref": "Score"}},
    "Score": {"value": _NUMBER, "type": _STRING},
}
_ANALYZE = {
    "id": f"{_NAME}.comments.analyze",
    "description": "Scores a comment. Nothing is stored.",
    "httpMethod": "POST",
    "path": f"{VERSION}/{ANALYZE}",
    "parameters": {},
    "parameterOrder": [],
    "request": {"$ref": "AnalyzeCommentRequest"},
    "response": {"$ref": "AnalyzeCommentResponse"},
}


@router.get(DISCOVERY_PATH)
async def describe_perspective(
    request: Request, services: ServicesDep, version: str = VERSION
) -> dict[str, Any]:
    """Needs no key, because some of Google's libraries fetch it before they are given one."""
    if version != VERSION:
        raise NotFoundError("There is nothing at this address.")
    # Clients send their key to this address. The console's own keeps a proxy's https, but a loopback
    # address, which is the default, means nothing to a client on another machine.
    own = services.settings.console_address()
    root = f"{own}/" if URL(own).host not in (LOOPBACK, "::1", "localhost") else str(request.base_url)
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": f"{_NAME}:{VERSION}",
        "name": _NAME,
        "version": VERSION,
        "title": "Upstander's Perspective API",
        "protocol": "rest",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "parameters": {name: _STRING | {"location": "query"} for name in ("key", "alt")},
        "schemas": {
            name: {"id": name, "type": "object", "properties": fields} for name, fields in _SCHEMAS.items()
        },
        "resources": {"comments": {"methods": {"analyze": _ANALYZE}}},
    }

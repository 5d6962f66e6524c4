"""Perspective API's `comments:analyze`, in its request, response and error shapes."""

from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from dashboards.api.intake import judge
from dashboards.context import ServicesDep, authenticate, authorised
from dashboards.envelopes import bad_field, error_info, google_error, perspective_error
from dashboards.scale import ATTRIBUTES, attribute_scores
from detectors.text.preparation import SCORED_LANGUAGES
from storage.accounts.credentials import Kind
from upstander.core.access import Scope
from upstander.core.errors import ForbiddenError, InvalidError, UnauthenticatedError, explain
from upstander.core.post import primary_language

VERSION, ANALYZE = "v1alpha1", "comments:analyze"
router = APIRouter(prefix=f"/{VERSION}", tags=["Perspective"])
MOST_BYTES = 20 * 1024
# Perspective also served its attributes under their names from before they were in production.
_ATTRIBUTES = {name + suffix: name for name in ATTRIBUTES for suffix in ("", "_EXPERIMENTAL")}


class _Message(BaseModel):
    """Google's APIs take either spelling of a field."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Comment(_Message):
    text: str = ""
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] | None = None


class Attribute(_Message):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] | None = None
    score_threshold: float | None = None


class Analysis(_Message):
    comment: Comment = Comment()
    requested_attributes: dict[str, Attribute | None] = {}
    languages: list[str] | str | None = Field(None, max_length=100)
    client_token: str | None = None
    drop_unsupported_attributes: bool | None = None


@router.post(f"/{ANALYZE}", responses={"4XX": {"description": "Google's error envelope"}})
async def analyze_comment(request: Request, services: ServicesDep, key: str = "") -> JSONResponse:
    """`key` is an API token with the `score` scope. Nothing is stored."""
    if not (secret := key or request.headers.get("X-Goog-Api-Key")):
        raise ForbiddenError("Sign in, or send a valid API token.")
    try:
        actor = authorised(await authenticate(services, Kind.TOKEN, secret), Scope.SCORE)
    except UnauthenticatedError:
        return google_error(
            400, "API key not valid. Please pass a valid API key.", error_info("api_key_invalid")
        )
    try:
        # Not through FastAPI, because many of its clients send no content type.
        asked = Analysis.model_validate_json(await request.body())
    except ValidationError as error:
        raise InvalidError("The request is not valid: %(faults)s", faults=explain(error)) from None

    text, languages = (
        asked.comment.text,
        [asked.languages] if isinstance(asked.languages, str) else asked.languages or [],
    )
    if not text.strip():
        return google_error(400, "Comment must be non-empty.", perspective_error("COMMENT_EMPTY"))
    if (size := len(text.encode())) > MOST_BYTES:
        # Clients look for these words.
        fault = f"Comment text was too many bytes. Value ({size}) exceeded limit ({MOST_BYTES})."
        return _refuse("comment.text", fault)
    if not asked.requested_attributes:
        return _refuse("requested_attributes", "Missing requested_attributes")
    unknown = asked.requested_attributes.keys() - _ATTRIBUTES.keys()
    if unknown and not asked.drop_unsupported_attributes:
        fault = f"Unknown requested attribute: {min(unknown)}. Upstander serves {', '.join(ATTRIBUTES)}."
        return _refuse("requested_attributes", fault)

    declared = [primary_language(tag) or "und" for tag in languages]
    unsupported = [
        tag for tag, primary in zip(languages, declared, strict=True) if primary not in SCORED_LANGUAGES
    ]
    answer: dict[str, Any] = {"languages": languages} | (
        {"clientToken": asked.client_token} if asked.client_token else {}
    )
    scores: dict[str, float] = {}
    if not unsupported:
        [verdict] = await judge(actor, services, [text], declared[0] if declared else None, explain=False)
        answer |= {"languages": languages or [verdict.language], "detectedLanguages": [verdict.language]}
        if verdict.score is not None:
            scores = attribute_scores(verdict, services.scorer.thresholds(verdict))
        else:
            unsupported = ["und" if verdict.language in SCORED_LANGUAGES else verdict.language]
    if unsupported and not asked.drop_unsupported_attributes:
        attribute = next(iter(asked.requested_attributes))
        cause = {"requestedLanguages" if languages else "detectedLanguages": unsupported}
        return google_error(
            400,
            f"Attribute {attribute} does not support request languages: {', '.join(unsupported)}",
            perspective_error(
                "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
                languageNotSupportedByAttributeError=cause | {"attribute": attribute},
            ),
        )
    for name, wanted in asked.requested_attributes.items():
        score = scores.get(_ATTRIBUTES.get(name, name))
        if score is not None and score >= ((wanted or Attribute()).score_threshold or 0):
            value = {"value": score, "type": "PROBABILITY"}
            whole = {"begin": 0, "end": len(text.encode("utf-16-le")) // 2, "score": value}
            answer.setdefault("attributeScores", {})[name] = {"spanScores": [whole], "summaryScore": value}
    return JSONResponse(answer)


def _refuse(field: str, fault: str) -> JSONResponse:
    return google_error(400, fault, bad_field(field, fault))

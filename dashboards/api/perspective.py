"""Perspective API's `comments:analyze`, in its request, response and error shapes."""

from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from dashboards.api.intake import judge
from dashboards.context import ServicesDep, authenticate, authorised
from dashboards.failures import google_error
from detectors.text.preparation import SCORED_LANGUAGES
from storage.accounts.credentials import Kind
from upstander.core.access import Scope
from upstander.core.errors import ForbiddenError, InvalidError, UnauthenticatedError, explain
from upstander.core.post import Verdict, primary_language
from upstander.core.signals import CERTAIN, Signal

router = APIRouter(prefix="/v1alpha1", tags=["Perspective"])
MOST_BYTES = 20 * 1024
_TOXICITY = "TOXICITY"
_SIGNALS = {
    "SEVERE_TOXICITY": Signal.SEVERE,
    "INSULT": Signal.HOSTILE,
    "THREAT": Signal.THREAT,
    "IDENTITY_ATTACK": Signal.IDENTITY,
}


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


@router.post("/comments:analyze", responses={"4XX": {"description": "Google's error envelope"}})
async def analyze_comment(request: Request, services: ServicesDep, key: str = "") -> JSONResponse:
    """`key` is an API token with the `score` scope. Nothing is stored."""
    if not (secret := key or request.headers.get("X-Goog-Api-Key")):
        raise ForbiddenError("Sign in, or send a valid API token.")
    try:
        actor = authorised(await authenticate(services, Kind.TOKEN, secret), Scope.SCORE)
    except UnauthenticatedError:
        return google_error(400, "API key not valid. Please pass a valid API key.")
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
        return _refusal("Comment must be non-empty.", "COMMENT_EMPTY")
    if len(text.encode()) > MOST_BYTES:
        return google_error(400, f"Comment text was too many bytes. The limit is {MOST_BYTES}.")
    if not asked.requested_attributes:
        return google_error(400, "Missing requested_attributes")
    if (
        unknown := asked.requested_attributes.keys() - {_TOXICITY, *_SIGNALS}
    ) and not asked.drop_unsupported_attributes:
        return google_error(400, f"Unknown requested attribute: {min(unknown)}")

    declared = [primary_language(tag) or "und" for tag in languages]
    unsupported = [
        tag for tag, primary in zip(languages, declared, strict=True) if primary not in SCORED_LANGUAGES
    ]
    answer: dict[str, Any] = {"languages": languages} | (
        {"clientToken": asked.client_token} if asked.client_token else {}
    )
    chances: dict[str, float] = {}
    if not unsupported:
        [verdict] = await judge(actor, services, [text], declared[0] if declared else None, explain=False)
        answer |= {"languages": languages or [verdict.language], "detectedLanguages": [verdict.language]}
        chances, unsupported = _chances(verdict), [verdict.language] * (verdict.score is None)
    if unsupported and not asked.drop_unsupported_attributes:
        attribute = next(iter(asked.requested_attributes))
        return _refusal(
            f"Attribute {attribute} does not support request languages: {', '.join(unsupported)}",
            "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            languageNotSupportedByAttributeError={
                "requestedLanguages" if languages else "detectedLanguages": unsupported,
                "attribute": attribute,
            },
        )
    for name, wanted in asked.requested_attributes.items():
        if name in chances and chances[name] >= ((wanted or Attribute()).score_threshold or 0):
            value = {"value": chances[name], "type": "PROBABILITY"}
            whole = {"begin": 0, "end": len(text.encode("utf-16-le")) // 2, "score": value}
            answer.setdefault("attributeScores", {})[name] = {"spanScores": [whole], "summaryScore": value}
    return JSONResponse(answer)


def _chances(verdict: Verdict) -> dict[str, float]:
    if verdict.score is None:
        return {}
    others = {name: verdict.signals[signal] / CERTAIN for name, signal in _SIGNALS.items()}
    return {_TOXICITY: verdict.score, **others}


def _refusal(message: str, kind: str, **more: object) -> JSONResponse:
    return google_error(
        400,
        message,
        {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", "errorType": kind, **more},
    )

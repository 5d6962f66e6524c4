"""Telling a person or a program why a request failed."""

import logging
from typing import Self

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from dashboards import envelopes
from dashboards.language import language_of, translate
from dashboards.links import link
from dashboards.pages.rendering import render
from dashboards.wording import describe_faults
from upstander.core import errors
from upstander.core.access import Language

log = logging.getLogger(__name__)
_STATUSES = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.InvalidError: 422,
    errors.TooManyError: 429,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}}
_SHOWN_FAULTS = 5
_FOR_PROGRAMS = ("/v1", "/metrics")


class Failure(BaseModel):
    code: str
    detail: str

    @classmethod
    def of(cls, refusal: errors.RefusalError, language: Language) -> Self:
        return cls(code=refusal.code, detail=translate(language, refusal.template, **refusal.values))


def install(app: FastAPI) -> None:
    @app.exception_handler(errors.RefusalError)
    async def refused(request: Request, error: errors.RefusalError) -> Response:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        seconds = error.values["seconds"] if isinstance(error, errors.TooManyError) else None
        response = _respond(request, status, Failure.of(error, language_of(request)), seconds)
        if seconds:
            response.headers["Retry-After"] = str(seconds)
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = describe_faults(language_of(request), error.errors()[:_SHOWN_FAULTS])
        return await refused(
            request, errors.InvalidError("The request is not valid: %(faults)s", faults=faults)
        )

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if error.status_code == 404:
            return await refused(request, errors.NotFoundError("There is nothing at this address."))
        response = _respond(request, error.status_code, Failure(code="refused", detail=error.detail))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(errors.UpstanderError)
    async def unavailable(request: Request, error: errors.UpstanderError) -> Response:
        log.error("%s", error)
        detail = translate(
            language_of(request), "A service that Upstander needs is not answering. Try again soon."
        )
        return _respond(request, 503, Failure(code="unavailable", detail=detail))


def _respond(request: Request, status: int, failure: Failure, retry_seconds: object = None) -> Response:
    elsewhere = 400 if status == 422 else status  # neither Google nor OpenAI uses 422
    if request.url.path.startswith(envelopes.GOOGLE_PATHS):
        retry = [envelopes.retry_info(retry_seconds)] if retry_seconds else []
        return envelopes.google_error(elsewhere, failure.detail, envelopes.error_info(failure.code), *retry)
    if request.url.path.startswith(envelopes.OPENAI_PATH):
        return envelopes.openai_error(elsewhere, failure.detail, failure.code, headers=_HEADERS.get(status))
    if request.url.path.startswith(_FOR_PROGRAMS):
        return JSONResponse(failure.model_dump(), status, _HEADERS.get(status))
    if status == 401:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(link("/sign-in", next=wanted), 303)
    return render(request, "failure", status, failure=failure)

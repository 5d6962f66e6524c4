"""Telling a person or a program why a request failed."""

import logging
from typing import Self

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from dashboards.language import language_of, translate
from dashboards.links import link
from dashboards.pages.rendering import render
from storage.attempts import WINDOW_MINUTES
from upstander import errors
from upstander.access import Language

log = logging.getLogger(__name__)
_STATUSES = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.InvalidError: 422,
    errors.TooManyError: 429,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": str(60 * WINDOW_MINUTES)}}
_SHOWN_FAULTS = 5
_FOR_PROGRAMS = ("/v1", "/metrics", "/readyz")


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
        return _respond(request, status, Failure.of(error, language_of(request)))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = errors.describe_faults(error.errors()[:_SHOWN_FAULTS])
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


def _respond(request: Request, status: int, failure: Failure) -> Response:
    if request.url.path.startswith(_FOR_PROGRAMS):
        return JSONResponse(failure.model_dump(), status, _HEADERS.get(status))
    if status == 401:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(link("/sign-in", next=wanted), 303)
    return render(request, "failure", status, failure=failure)

"""Errors in the shapes that Google's and OpenAI's clients read."""

from collections.abc import Mapping

from fastapi.responses import JSONResponse

Detail = dict[str, object]
DISCOVERY_PATH, OPENAI_PATH = "/$discovery/rest", "/v1/moderations"
GOOGLE_PATHS = ("/v1alpha1", DISCOVERY_PATH)
_GOOGLE_STATUSES = {403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
_OPENAI_TYPES = {429: "rate_limit_error", 503: "server_error"}
# Their words for our codes, where clients look for them.
_GOOGLE_REASONS = {"too_many": "rate_limit_exceeded"}
_OPENAI_CODES = {"too_many": "rate_limit_exceeded", "unauthenticated": "invalid_api_key"}


def google_error(status: int, message: str, *details: Detail) -> JSONResponse:
    name = _GOOGLE_STATUSES.get(status, "INVALID_ARGUMENT")
    return JSONResponse(
        {"error": {"code": status, "message": message, "status": name, "details": details}}, status
    )


def error_info(code: str) -> Detail:
    return _detail("rpc.ErrorInfo", reason=_GOOGLE_REASONS.get(code, code).upper(), domain="upstander")


def retry_info(seconds: object) -> Detail:
    return _detail("rpc.RetryInfo", retryDelay=f"{seconds}s")


def bad_field(field: str, fault: str) -> Detail:
    return _detail("rpc.BadRequest", fieldViolations=[{"field": field, "description": fault}])


def perspective_error(kind: str, **more: object) -> Detail:
    return _detail("commentanalyzer.v1alpha1.Error", errorType=kind, **more)


def _detail(kind: str, **fields: object) -> Detail:
    return {"@type": f"type.googleapis.com/google.{kind}", **fields}


def openai_error(
    status: int, message: str, code: str, param: str | None = None, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    kind, code = _OPENAI_TYPES.get(status, "invalid_request_error"), _OPENAI_CODES.get(code, code)
    error = {"message": message, "type": kind, "param": param, "code": code}
    return JSONResponse({"error": error}, status, headers)

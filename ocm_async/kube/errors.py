"""What can go wrong with an API server, sorted by what the caller should do next."""

import re
from collections.abc import Iterable
from typing import Any

import orjson

_LONGEST_MESSAGE = 1024
_LONGEST_WAIT = 300.0
_SHORTEST_SECRET = 4  # blanking shorter text would garble the message and give the text away
# The server gives this refusal no reason of its own.
_QUOTA_FULL = re.compile(r"exceeded quota: \S+, requested: \S+, used: (\S+), limited: \1$")


class Failure(Exception):
    """An expected failure. Its message names the cause, so it is shown without a traceback."""

    retry_after = 0.0  # a retry sooner than this, in seconds, is pointless


class ConfigError(Failure):
    """A flag, kubeconfig or credential is unusable."""

    retry_after = 1.0


class BadName(Failure):
    """An object's name or namespace cannot be put in a URL path."""

    retry_after = 30.0


class Unavailable(Failure):
    """No usable reply came. A write may have been applied all the same."""

    retry_after = 0.1


class TooLarge(Unavailable):
    """A reply was larger than we are willing to read."""


class ApiError(Failure):
    """The server answered with an error status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        if len(self.message) > _LONGEST_MESSAGE:
            return f"{self.message[:_LONGEST_MESSAGE]}..."
        return self.message

    def conceal(self, secrets: Iterable[str]) -> None:
        """Hide secrets in the message, since servers and webhooks quote the values they refuse."""
        forms = {form for it in secrets for form in (it, orjson.dumps(it).decode()[1:-1])}
        for secret in sorted(forms, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                self.message = self.message.replace(secret, "(hidden)")
        self.args = (self.message,)


class Refused(ApiError):
    """The server refused a request, and will again until something else changes."""

    retry_after = 1.0


class Unauthorized(Refused):
    pass


class Forbidden(Refused):
    pass


class QuotaFull(Forbidden):
    """A ResourceQuota is exactly at its limit, so deleting one object makes room for one."""


class NamespaceTerminating(Refused):
    pass


class NotFound(Refused):
    pass


class Invalid(Refused):
    retry_after = 30.0


class Conflict(ApiError):
    """The object changed after we read it."""


class AlreadyExists(Conflict):
    pass


class Expired(ApiError):
    """The server no longer holds the version or list snapshot that we asked for."""


class Throttled(ApiError):
    retry_after = 1.0


class ServerError(ApiError):
    retry_after = 0.1


_BY_STATUS: dict[int, type[ApiError]] = {
    400: Invalid,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Expired,
    413: Invalid,
    422: Invalid,
    429: Throttled,
}
_BY_CAUSE: dict[str, type[ApiError]] = {
    "AlreadyExists": AlreadyExists,
    "NamespaceTerminating": NamespaceTerminating,
    # The server is behind our version. Only a new list fixes that.
    "ResourceVersionTooLarge": Expired,
}


def from_response(status: int, body: bytes, retry_after: str = "") -> ApiError:
    try:
        parsed = orjson.loads(body)
    except orjson.JSONDecodeError:
        parsed = None
    error: ApiError
    if isinstance(parsed, dict) and parsed.get("kind") == "Status":
        error = from_status(parsed | {"code": status})
    elif status == 404:
        # A proxy, or a server without the CRD, answered. That says nothing about the object.
        error = Refused(status, "HTTP 404: the server does not serve this path")
    else:
        # The text of a stranger's reply could hold anything, so only its code is kept.
        error = _kind(status)(status, f"HTTP {status}")
    if retry_after.isdecimal():
        error.retry_after = min(float(retry_after), _LONGEST_WAIT)
    return error


def from_status(status: dict[str, Any]) -> ApiError:
    """Classify a Status object, which can also arrive as an event inside a healthy stream."""
    code = status["code"] if isinstance(status.get("code"), int) else 500
    details = status["details"] if isinstance(status.get("details"), dict) else {}
    causes = details["causes"] if isinstance(details.get("causes"), list) else []
    reasons = [str(part.get("reason")) for part in (status, *causes) if isinstance(part, dict)]
    kind = next((_BY_CAUSE[reason] for reason in reasons if reason in _BY_CAUSE), _kind(code))
    if kind is NotFound and not details.get("name"):
        kind = Refused  # the path is unknown, which says nothing about the object
    message = str(status.get("message") or f"HTTP {code}")
    if kind is Forbidden and _QUOTA_FULL.search(message[-_LONGEST_MESSAGE:]):
        kind = QuotaFull
    error = kind(code, message)
    if isinstance(seconds := details.get("retryAfterSeconds"), int):
        error.retry_after = min(float(seconds), _LONGEST_WAIT)
    return error


def _kind(status: int) -> type[ApiError]:
    return _BY_STATUS.get(status, ServerError if status >= 500 else Refused)

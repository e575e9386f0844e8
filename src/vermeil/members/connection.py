"""HTTP requests to a chat API, which are repeated while their failure may be temporary."""

import random
import re
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, Self

import httpx
import orjson

from vermeil.errors import VermeilError
from vermeil.feedback import count_noun, log
from vermeil.members.endpoint import Endpoint

FIRST_WAIT, MAX_WAIT = 1.0, 60.0
MAX_RETRY_AFTER = 900.0  # A longer wait means a daily limit, which the user should hear about.
MAX_REPLY_BYTES = 1 << 22
FILTER_WORDS = re.compile(r"(?i)content.?(filter|polic|management)|flagged|moderation|prohibited")
_RETRIES_IF_BUSY = 10  # These wait at least 150 s in all, and rate limits are usually per minute.
_RETRIES_IF_UNREACHABLE = 5
_MIN_LOGGED_WAIT = 15.0
_TRANSIENT_STATUSES = (408, 409, 425, 429, 500, 502, 503, 504, 529)
_TRANSIENT_CODES = re.compile("rate_limit|server_error|overloaded|timeout")

Json = dict[str, Any]


class RequestRejected(VermeilError):
    """The server will not answer this request, though it may answer a different one.

    Attributes:
        status: The HTTP status, or the one that an error inside a successful response stands for.
        reason: All that the server said about it.
    """

    def __init__(self, message: str, status: int = 400, reason: str = ""):
        super().__init__(message)
        self.status, self.reason = status, reason


class _ServerBusy(Exception):
    def __init__(self, message: str, retry_after: float):
        super().__init__(message)
        self.retry_after = retry_after


class Connection:
    """A connection that threads may share. `timeout` is for each attempt, in seconds."""

    def __init__(self, endpoint: Endpoint, timeout: float, retries: int | None):
        self.endpoint, self._timeout, self._retries = endpoint, timeout, retries
        key = endpoint.key()
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
            trust_env=not endpoint.is_local,  # Requests to this machine bypass any proxy.
        )
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._client.close()

    def request(self, path: str, body: Json | None = None) -> Any:
        """Post `body`, or get `path` if there is none, and return the JSON of the response."""
        for attempt in count():
            wait = min(FIRST_WAIT * 2 ** min(attempt, 10), MAX_WAIT) * random.uniform(0.5, 1)
            retries = _RETRIES_IF_UNREACHABLE
            try:
                return self._parse(*self._attempt(path, body))
            except httpx.TimeoutException:
                fault = f"no answer came within {self._timeout:g} s. Raise the option timeout."
            except httpx.RequestError as error:
                fault = f"the connection failed ({self.excerpt(str(error))}). Check the server."
            except _ServerBusy as busy:
                fault, wait, retries = str(busy), max(wait, busy.retry_after), _RETRIES_IF_BUSY
            if wait > MAX_RETRY_AFTER:
                raise VermeilError(f"{fault} Run it again in {wait / 60:,.0f} minutes, as it asks.")
            if attempt >= (retries if self._retries is None else self._retries):
                break
            if wait >= _MIN_LOGGED_WAIT:
                log.info(f"Waiting {wait:.0f} s, since {fault}")
            self._sleep(wait)
            if self._closed.is_set():
                break
        raise VermeilError(f"after {count_noun(attempt + 1, 'attempt')}, {fault}")

    def _sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    def _attempt(self, path: str, body: Json | None) -> tuple[httpx.Response, bytes]:
        """Make one request within a deadline, since httpx limits only each wait for a chunk."""
        deadline, content = time.monotonic() + self._timeout, bytearray()
        method = "GET" if body is None else "POST"
        with self._client.stream(method, self.endpoint.url(path), json=body) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the reply took too long")
                if len(content) > MAX_REPLY_BYTES:
                    raise self.not_a_chat(bytes(content))
        return response, bytes(content)

    def _parse(self, response: httpx.Response, content: bytes) -> Any:
        """Return the JSON of a successful response, or raise the error that it stands for."""
        status = response.status_code
        if response.is_success:
            try:
                body = orjson.loads(content)
            except orjson.JSONDecodeError:
                raise self.not_a_chat(content) from None
            if not (error := _error_inside(body)):
                return body
            status, content = _status_of(error), orjson.dumps(error)
        fault = f"the server answered {response.status_code}: {self.excerpt(content)}"
        if status == 402 or b"insufficient_quota" in content:
            raise VermeilError(f"{fault} Add credit to the account, or raise its spending limit.")
        if status == 401:
            raise VermeilError(f"{fault} Put a valid key in {self.endpoint.key_env}.")
        if status in _TRANSIENT_STATUSES:
            raise _ServerBusy(fault, _retry_after(response.headers))
        raise RequestRejected(fault, status, content.decode(errors="replace"))

    def not_a_chat(self, content: bytes) -> VermeilError:
        shown = self.excerpt(content)
        return VermeilError(f"this is not the reply of a chat endpoint: {shown} Check the URL.")

    def excerpt(self, content: bytes | str) -> str:
        """Return the start of what the server said, on one line and without any secret."""
        text = content if isinstance(content, str) else content.decode(errors="replace")
        return " ".join(self.endpoint.redacted(text).split())[:400]


def _error_inside(body: Any) -> Any:
    """Find the error that a gateway, such as OpenRouter, reports after it has sent status 200."""
    with suppress(LookupError, TypeError, AttributeError):
        return body.get("error") or body["choices"][0]["error"]
    return None


def _status_of(error: Any) -> int:
    if FILTER_WORDS.search(str(error)):  # A gateway may relay this as the provider's failure.
        return 400
    fields = error if isinstance(error, dict) else {}
    code = str(fields.get("code"))
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    return 503 if _TRANSIENT_CODES.search(f"{code} {fields.get('type')}") else 400


def _retry_after(headers: httpx.Headers) -> float:
    """Return the seconds that the server asks for, which it may give as a date."""
    with suppress(ValueError):
        return float(headers.get("Retry-After-Ms", "")) / 1000
    with suppress(ValueError):
        return float(headers.get("Retry-After", ""))
    with suppress(ValueError):
        return parsedate_to_datetime(headers.get("Retry-After", "")).timestamp() - time.time()
    return 0.0

"""A client for OpenAI-compatible chat endpoints. It retries, and never reveals the key."""

import ipaddress
import os
import random
import threading
import time
from contextlib import suppress
from typing import Any, Self

import httpx
import orjson

from vermeil.errors import UsageError, VermeilError
from vermeil.feedback import count_noun

KEY_VARIABLE = "VERMEIL_LLM_KEY"
FIRST_WAIT, MAX_WAIT = 1.0, 60.0
MAX_REPLY_BYTES = 1 << 22
_TRANSIENT_STATUSES = (408, 409, 425, 429, 500, 502, 503, 504, 529)
# Servers differ in which of these they take. One that is refused by name is left out from then on.
_OPTIONAL_FIELDS = {
    "response_format": ("response_format", "json_schema"),
    "max_tokens": ("max_tokens",),
    "temperature": ("temperature",),
    "seed": ("seed",),
}

Json = dict[str, Any]


class Endpoint:
    """An API's address and key. `url` may or may not end in `/v1` or `/chat/completions`."""

    def __init__(self, url: str, key_env: str | None):
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise UsageError("this is not a URL. Write it as llm:http://localhost:8080/v1.")
        if parsed.userinfo:
            raise UsageError(f"its URL holds a password. Put the key in {KEY_VARIABLE} instead.")
        self._base = parsed
        self._path = parsed.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self.is_local = _is_loopback(parsed.host)
        self.key_env = key_env or KEY_VARIABLE
        if not key_env and parsed.host == "api.openai.com" and KEY_VARIABLE not in os.environ:
            self.key_env = "OPENAI_API_KEY"
        if key_env and not self.key():
            # The name is not repeated: it may be the key itself, given by mistake.
            raise UsageError("key_env names no environment variable that is set. Export it first.")
        if self.key() and not (key_env or self.is_local or parsed.scheme == "https"):
            raise UsageError(
                f"the key in {KEY_VARIABLE} would cross the network unencrypted. Use https, unset "
                f"the variable, or allow it with llm[key_env={KEY_VARIABLE}]:URL."
            )

    def key(self) -> str:
        key = os.environ.get(self.key_env, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self.key_env} holds a character that no key has. Set it again.")
        return key

    def url(self, path: str) -> httpx.URL:
        return self._base.copy_with(path=f"{self._path}/{path}")

    def redacted(self, text: str) -> str:
        """Remove the secrets from a message, since servers may quote a request that they refuse."""
        in_query = (value for value in self._base.params.values() if len(value) > 12)
        for secret in filter(None, (self.key(), *in_query)):
            text = text.replace(secret, "***")
        return text


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class _RequestRejected(VermeilError):
    """The server found fault with the request itself."""


class Chat:
    """A connection that threads may share. `timeout` is for each attempt, in seconds."""

    def __init__(self, endpoint: Endpoint, timeout: float, retries: int):
        self._endpoint, self._timeout, self._retries = endpoint, timeout, retries
        key = endpoint.key()
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
            trust_env=not endpoint.is_local,  # Requests to this machine bypass any proxy.
        )
        self._unsupported: set[str] = set()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._client.close()

    def only_model(self) -> str:
        try:
            names = [str(model["id"]) for model in self._request("models", None)["data"]]
        except (_RequestRejected, LookupError, TypeError):
            names = []
        if len(names) != 1:
            offer = f"offers {', '.join(sorted(names)[:20])}" if names else "lists no models"
            raise UsageError(f"the server {offer}. Name one, as in llm[model=NAME]:URL.")
        return names[0]

    def reply(self, request: Json) -> str | None:
        """Return the model's answer, or None if it gave none or was cut short."""
        while True:
            sent = {key: value for key, value in request.items() if key not in self._unsupported}
            try:
                body = self._request("chat/completions", sent)
                break
            except _RequestRejected as refusal:
                named = {
                    k for k in sent if any(w in str(refusal) for w in _OPTIONAL_FIELDS.get(k, ()))
                }
                if not named:
                    raise
                self._unsupported |= named
        try:
            choice = body["choices"][0]
            content = choice["message"].get("content")
        except (LookupError, TypeError, AttributeError):
            raise self._not_a_chat(orjson.dumps(body)) from None
        is_whole = isinstance(content, str) and choice.get("finish_reason") != "length"
        return content if is_whole else None

    def _request(self, path: str, body: Json | None) -> Any:
        for attempt in range(self._retries + 1):
            wait = FIRST_WAIT * 2 ** min(attempt, 10) * random.uniform(0.5, 1)
            try:
                response, content = self._attempt(path, body)
            except httpx.TimeoutException:
                fault = f"no answer came within {self._timeout:g} s. Raise the option timeout."
            except httpx.RequestError as error:
                fault = f"the connection failed ({self._excerpt(str(error))}). Check the server."
            else:
                status = response.status_code
                if response.is_success:
                    try:
                        return orjson.loads(content)
                    except orjson.JSONDecodeError:
                        raise self._not_a_chat(content) from None
                fault = f"the server answered {status}: {self._excerpt(content)}"
                if status in (401, 403):
                    raise VermeilError(f"{fault} Put a valid key in {self._endpoint.key_env}.")
                if status not in _TRANSIENT_STATUSES:
                    raise _RequestRejected(fault)
                with suppress(ValueError):
                    wait = max(0.0, float(response.headers.get("Retry-After", "")))
            if attempt == self._retries or self._closed.wait(min(wait, MAX_WAIT)):
                break
        raise VermeilError(f"after {count_noun(attempt + 1, 'attempt')}, {fault}")

    def _attempt(self, path: str, body: Json | None) -> tuple[httpx.Response, bytes]:
        """Make one request within a deadline, since httpx limits only each wait for a chunk."""
        deadline, content = time.monotonic() + self._timeout, bytearray()
        method = "GET" if body is None else "POST"
        with self._client.stream(method, self._endpoint.url(path), json=body) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the reply took too long")
                if len(content) > MAX_REPLY_BYTES:
                    raise self._not_a_chat(bytes(content))
        return response, bytes(content)

    def _not_a_chat(self, content: bytes) -> VermeilError:
        shown = self._excerpt(content)
        return VermeilError(f"this is not the reply of a chat endpoint: {shown} Check the URL.")

    def _excerpt(self, content: bytes | str) -> str:
        text = content if isinstance(content, str) else content.decode(errors="replace")
        return " ".join(self._endpoint.redacted(text).split())[:400]

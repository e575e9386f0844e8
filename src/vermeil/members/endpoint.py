"""The address and key of a chat API. The key is never revealed, nor sent where it was not meant."""

import ipaddress
import os
from contextlib import suppress

import httpx

from vermeil.errors import UsageError

KEY_VARIABLE = "VERMEIL_LLM_KEY"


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

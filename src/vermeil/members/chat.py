"""A client for OpenAI-compatible chat endpoints, which adapts to what each model accepts."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import orjson

from vermeil.errors import UsageError, VermeilError
from vermeil.members.connection import FILTER_WORDS, Connection, Json, RequestRejected
from vermeil.members.token_usage import Message, TokenUsage, estimate_tokens, reasoning_tokens

# The first limit is low because servers count it against the rate limit and the context.
REPLY_TOKENS, REASONING_REPLY_TOKENS = 2048, 25_000
HARMLESS_TEXT = "It is a fine day."
_FILTER_STATUSES = (400, 403, 422, 451)
_TOO_LONG = re.compile(r"context.?(length|size|window|is too)", re.IGNORECASE)
_OUTPUT_LIMIT_REACHED = "output limit was reached"  # OpenAI may say this in place of a reply.
# Servers differ in which of these they take. One that is refused by name is left out from then on.
_OPTIONAL_FIELDS = {
    "response_format": "response_format|json_schema",
    "temperature": "temperature",
    "seed": r"\bseed\b",
}


class Reply(NamedTuple):
    """A model's answer. It has no `text` if it was cut short or refused."""

    text: str | None = None
    refusal: str = ""  # What the server said, if it would not answer.
    needs_room: bool = False  # Whether reasoning used up the limit.


@dataclass(frozen=True)
class _Parameters:
    """All that a request holds besides its messages."""

    fields: Json
    limit: int
    limit_name: str | None = "max_tokens"
    may_grow: bool = True

    def body(self, messages: Sequence[Message]) -> Json:
        limit = {self.limit_name: self.limit} if self.limit_name else {}
        return {**self.fields, **limit, "messages": messages}

    def with_room_to_reason(self) -> "_Parameters":
        grown = replace(self, limit=REASONING_REPLY_TOKENS, may_grow=False)
        return grown if self.may_grow else self

    def adapted_to(self, reason: str) -> "_Parameters":
        """Return the parameters without whatever the server's `reason` finds fault with."""
        wants_new_name = "max_completion_tokens" in reason and re.search("support|instead", reason)
        if wants_new_name and self.limit_name == "max_tokens":
            return replace(self.with_room_to_reason(), limit_name="max_completion_tokens")
        names_limit = self.limit_name is not None and self.limit_name in reason
        if self.limit > REPLY_TOKENS and (names_limit or _TOO_LONG.search(reason)):
            return replace(self, limit=max(self.limit // 2, REPLY_TOKENS), may_grow=False)
        if names_limit:
            return replace(self, limit_name=None, may_grow=False)
        named = {name for name, words in _OPTIONAL_FIELDS.items() if re.search(words, reason)}
        return replace(self, fields={k: v for k, v in self.fields.items() if k not in named})


def only_model(connection: Connection) -> str:
    """Return the name of the server's model, if it has just one."""
    try:
        names = [str(model["id"]) for model in connection.request("models")["data"]]
    except RequestRejected as rejection:
        if rejection.status == 403:
            raise VermeilError(f"{rejection} {_key_advice(connection)}") from None
        names = []
    except (LookupError, TypeError):
        names = []
    if len(names) != 1:
        offer = f"offers {', '.join(sorted(names)[:20])}" if names else "lists no models"
        raise UsageError(f"the server {offer}. Name one, as in llm[model=NAME]:URL.")
    return names[0]


def _key_advice(connection: Connection) -> str:
    return f"Check that the key in {connection.endpoint.key_env} may use this model."


class Chat:
    """Asks a model about texts, from any number of threads.

    Args:
        connection: The connection to its server.
        opening: The messages that come before each text.
        fields: The other fields of each request, such as `model`.
        max_tokens: The limit on a reply. By default it rises if the model turns out to reason.
        usage: Counts the tokens, and raises `OverBudget` when too few are left.
    """

    def __init__(
        self,
        connection: Connection,
        opening: Sequence[Message],
        fields: Json,
        max_tokens: int | None,
        usage: TokenUsage,
    ):
        self._connection, self._opening, self._usage = connection, opening, usage
        self._parameters = _Parameters(fields, max_tokens or REPLY_TOKENS, may_grow=not max_tokens)
        if fields.get("reasoning_effort", "none") != "none":
            self._parameters = self._parameters.with_room_to_reason()
        self._lock = threading.Lock()

    def reply(self, text: str) -> Reply:
        """Return the reply to `text`, or raise if the server would refuse any text.

        A bad key and a content filter can have the same status, and each vendor words them in its
        own way. So after a refusal, a harmless text shows whether this one was the cause.
        """
        reply = self._ask(text)
        if reply.refusal and (refusal := self._ask(HARMLESS_TEXT).refusal):
            advice = "Its filter may object to the examples or the guide: try examples=0."
            if not FILTER_WORDS.search(refusal):
                advice = f"Check the options. {_key_advice(self._connection)}"
            raise VermeilError(f"even for a harmless text, {refusal} {advice}")
        return reply

    def _ask(self, text: str) -> Reply:
        """Send one text, again each time that the parameters have to change."""
        messages = [*self._opening, {"role": "user", "content": text}]
        while True:
            sent = self._parameters
            try:
                reply = self._send(sent, messages)
            except RequestRejected as rejection:
                # A filter's message may quote the text, and so name a parameter by chance.
                is_filter = rejection.status == 403 or FILTER_WORDS.search(rejection.reason)
                if not is_filter and self._change(sent, sent.adapted_to(rejection.reason)):
                    continue
                is_too_long = not is_filter and _TOO_LONG.search(rejection.reason)
                if rejection.status not in _FILTER_STATUSES or is_too_long:
                    raise
                return Reply(refusal=str(rejection))
            if not (reply.needs_room and self._change(sent, sent.with_room_to_reason())):
                return reply

    def _change(self, sent: _Parameters, better: _Parameters) -> bool:
        """Adopt `better` unless another thread was first, and return whether to ask again."""
        with self._lock:
            if self._parameters is sent and better != sent:
                self._parameters = better
        return better != sent

    def _send(self, parameters: _Parameters, messages: Sequence[Message]) -> Reply:
        prompt = estimate_tokens(*(message["content"] for message in messages))
        with self._usage.reserve(prompt + parameters.limit):
            try:
                body = self._connection.request("chat/completions", parameters.body(messages))
            except RequestRejected as rejection:
                if _OUTPUT_LIMIT_REACHED not in rejection.reason:
                    raise
                self._usage.add(None, prompt, parameters.limit)
                return Reply(needs_room=True)
            try:
                reply = self._read(body)
            except (LookupError, TypeError, AttributeError):
                raise self._connection.not_a_chat(orjson.dumps(body)) from None
            received = parameters.limit if reply.needs_room else estimate_tokens(reply.text or "")
            self._usage.add(body.get("usage"), prompt, received)
        return reply

    def _read(self, body: Any) -> Reply:
        choice = body["choices"][0]
        finish = str(choice.get("finish_reason"))
        if finish.startswith("content_filter"):
            return Reply(refusal="a content filter stopped the reply.")
        message = choice["message"]
        if refusal := message.get("refusal"):
            return Reply(refusal=f"the model refused: {self._connection.excerpt(str(refusal))}")
        text = message.get("content")
        if isinstance(text, list):  # Mistral's reasoning models answer in typed parts.
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if finish != "length":
            return Reply(text if isinstance(text, str) and finish != "error" else None)
        # A model that merely repeats itself would use up a larger limit too.
        shows_reasoning = message.get("reasoning_content") or message.get("reasoning")
        reasoned = shows_reasoning or reasoning_tokens(body.get("usage")) or "think>" in str(text)
        return Reply(needs_room=bool(reasoned or not text))

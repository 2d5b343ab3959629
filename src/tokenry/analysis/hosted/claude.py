"""Counts tokens with Anthropic's API, since Claude's tokenizer is not published.

Nothing is estimated: a request is counted by the API as it is, or refused.
"""

import hashlib
import json
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from tokenry.analysis.hosted.chat_logs import Notes
from tokenry.analysis.hosted.claude_request import request_of
from tokenry.base import extras
from tokenry.base.errors import InputError, StorageError, warn
from tokenry.corpus import Conversation

_RETRIES = 8  # The SDK waits as long as each refusal's Retry-After says.
_LONGEST_PAUSE = 60.0  # The limits are per minute.
# How many counts are kept. Each is kept under a hash of its request, and not under its text.
_REMEMBERED = 100_000


class Claude:
    """A client for one model. It sends one request at a time, and remembers the answers."""

    def __init__(self, model: str) -> None:
        if not model.strip():
            raise InputError("Name the model after the colon, as in anthropic:claude-sonnet-4-5.")
        self._model = model
        self._sdk = extras.require("anthropic", extra="anthropic", purpose="Counting for Claude")
        try:
            self._client = self._sdk.Anthropic(max_retries=_RETRIES)
        except self._sdk.AnthropicError as error:
            raise StorageError(f"Anthropic's client could not start: {error}") from error
        self._counts: dict[bytes, int] = {}
        self._resume_at = 0.0
        warn(
            f"The text leaves this machine: anthropic:{model} sends each document to "
            f"{self._client.base_url.host}. Its counts include message framing."
        )

    def count(
        self,
        document: str | Conversation,
        settings: Mapping[str, Any] | None = None,
        notes: Notes | None = None,
    ) -> int:
        """The tokens of a document, with its framing.

        Plain text is sent as one message of the user. The API takes no empty one, so that counts as
        0. `settings` are a logged request's own, such as "thinking". Any that add to what the model
        reads and cannot be sent are named in `notes`.
        """
        if document == "":
            return 0
        if isinstance(document, str):
            document = Conversation([{"role": "user", "content": document}])
        request, left_out = request_of(document, settings or {})
        if notes is not None:
            notes.update(f"Left out: the request's {name!r}" for name in left_out)
        key = hashlib.sha256(json.dumps(request, default=str).encode()).digest()
        if (count := self._counts.get(key)) is None:
            count = self._ask(request)
            if len(self._counts) < _REMEMBERED:
                self._counts[key] = count
        return count

    def _ask(self, request: dict[str, Any]) -> int:
        """Send one request, after any pause that the last answer called for."""
        time.sleep(max(self._resume_at - time.monotonic(), 0))
        sdk, name = self._sdk, f"anthropic:{self._model}"
        # An SDK refuses a keyword that is newer than it is, but sends any `extra_body`.
        body = dict(request)
        named = {key: body.pop(key) for key in ("messages", "betas") if key in body}
        api = self._client.beta if "betas" in named else self._client
        try:
            call = api.messages.with_raw_response.count_tokens
            response = call(model=self._model, extra_body=body, **named)
            count = getattr(response.parse(), "input_tokens", None)
        except sdk.APIStatusError as error:
            raise _explain(name, error) from error
        except (sdk.AnthropicError, ValueError) as error:
            raise StorageError(
                f"{name}: {self._client.base_url.host} gave no count ({error}). "
                "Check the network, and ANTHROPIC_BASE_URL if it is set."
            ) from error
        except TypeError as error:
            # The SDK has no class of its own for a missing key. Older ones lack `credentials`.
            if any(
                getattr(self._client, way, None) for way in ("api_key", "auth_token", "credentials")
            ):
                raise
            raise StorageError(f"{name} needs a key. Set ANTHROPIC_API_KEY.") from error
        if not isinstance(count, int):
            raise StorageError(f"{name}: the answer holds no count. Check ANTHROPIC_BASE_URL.")
        self._resume_at = time.monotonic() + _pause(response.headers)
        return count


def _explain(name: str, error: Any) -> Exception:
    """The error for an HTTP failure. A row at fault gets an InputError, so it can be skipped."""
    detail = error.body.get("error") if isinstance(error.body, Mapping) else None
    said = detail.get("message") if isinstance(detail, Mapping) else None
    reason = f"({error.status_code}: {str(said or error.message)[:300]})"
    if error.status_code in (400, 413, 422):
        return InputError(f"{name} refused this document {reason}.")
    remedy = {
        401: "Check ANTHROPIC_API_KEY.",
        403: "Check what the key in ANTHROPIC_API_KEY may use.",
        404: "Check the model's name.",
        429: f"The rate limit held through {_RETRIES} waits. Try later, or with fewer documents.",
    }.get(error.status_code, "Try again later.")
    return StorageError(f"{name} gave no count {reason}. {remedy}")


def _pause(headers: Mapping[str, str]) -> float:
    """The seconds until another request is allowed, if none is left now."""
    if headers.get("anthropic-ratelimit-requests-remaining") != "0":
        return 0
    try:
        reset = datetime.fromisoformat(headers["anthropic-ratelimit-requests-reset"])
        return min((reset - datetime.now(UTC)).total_seconds(), _LONGEST_PAUSE)
    except (KeyError, ValueError, TypeError):
        return 0

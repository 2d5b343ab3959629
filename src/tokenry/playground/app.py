"""The playground's routes. It knows only the tokenizers that it was made with, by their number.

So no request can name a file or a URL to load. Any site that the user has open may send requests to
a local port, which is why the host and the origin of each are checked. An error is answered as
`{"error": message}`, for the page to show.
"""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from tokenry.base.errors import InputError, TokenryError
from tokenry.playground.views import Views

MAX_BYTES = 2 << 20

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
# FastAPI would report requests to any collector that the environment names.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


class _Request(BaseModel):
    """What every request names: a tokenizer, and what becomes of special tokens in its text."""

    tokenizer: int
    special: Literal["text", "parse"] = "text"


class _Text(_Request):
    text: str
    add_special_tokens: bool = True


class _Chat(_Request):
    messages: Any  # A list, or a row of a data set.
    tools: list[dict[str, Any]] | None = None
    add_generation_prompt: bool = False


def _json(data: object, status: int = 200) -> Response:
    try:
        content = msgspec.json.encode(data)
    except UnicodeEncodeError:
        return _error("The text holds half of a character. Remove it, or restore its pair.")
    return Response(content, status, media_type="application/json")


def _error(message: str, status: int = 400) -> Response:
    return _json({"error": message}, status)


def _refusal(request: Request) -> Response | None:
    """The answer to a request whose body must not be read, or None if it may be."""
    headers = request.headers
    if headers.get("origin", own := f"http://{headers.get('host')}") != own:
        return _error("Only the playground's own page may use it.", 403)
    if request.method != "POST":
        return None
    if not (length := headers.get("content-length", "")).isdecimal():
        return _error("The request must state its length.", 411)
    if int(length) > MAX_BYTES:
        limit = f"The playground takes up to {MAX_BYTES >> 20} MB."
        return _error(f"{limit} For more, use tokenry count or tokenry stats.", 413)
    return None


def make_app(offered: Sequence[Views]) -> FastAPI:
    """The app that serves the page, and the views of the offered tokenizers."""
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)

    def views(asked: _Request) -> Views:
        if not 0 <= asked.tokenizer < len(offered):
            raise InputError(f"There is no tokenizer {asked.tokenizer}. Reload the page.")
        return offered[asked.tokenizer]

    @app.get("/api/tokenizers")
    def tokenizers() -> Response:
        return _json([each.summary() for each in offered])

    @app.post("/api/text")
    def text(asked: _Text) -> Response:
        inserted = asked.add_special_tokens
        return _json(
            views(asked).text(asked.text, add_special_tokens=inserted, special=asked.special)
        )

    @app.post("/api/chat")
    def chat(asked: _Chat) -> Response:
        prompt, special = asked.add_generation_prompt, asked.special
        return _json(views(asked).chat(asked.messages, asked.tools, prompt=prompt, special=special))

    @app.post("/api/trace")
    def trace(asked: _Text) -> Response:
        return _json(views(asked).trace(asked.text, special=asked.special))

    @app.exception_handler(TokenryError)
    def refused(request: Request, error: TokenryError) -> Response:
        return _error(str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _error(f"{'.'.join(map(str, first['loc'][1:])) or 'The request'}: {first['msg']}.")

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = _refusal(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    # Any other name is a site that has pointed its own address at this machine.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app

"""Serves the playground on the loopback address, and on no other.

FastAPI and uvicorn are an extra, so they are imported only when a Playground is made.
"""

import mimetypes
import os
import socket
from collections.abc import Mapping

from tokenry.base.errors import StorageError
from tokenry.base.extras import require
from tokenry.tokenizer import Tokenizer

_LOOPBACK = "127.0.0.1"


class Playground:
    """The server. It listens once it is made, so `url` can be opened before `serve` runs."""

    def __init__(
        self, tokenizers: Mapping[str, Tokenizer], port: int, template: str | None = None
    ) -> None:
        require("fastapi", extra="playground", purpose="The playground")
        uvicorn = require("uvicorn", extra="playground", purpose="The playground")
        from tokenry.playground.app import make_app
        from tokenry.playground.views import Views

        mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
        app = make_app([Views(name, tok, template) for name, tok in tokenizers.items()])
        self._server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise StorageError(
                f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Name another with "
                "--port, or 0 for any that is free."
            ) from error
        # Or each small answer would wait for the acknowledgement of its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}/"

    def serve(self) -> None:
        """Answer requests until `stop`. Ctrl-C raises KeyboardInterrupt, once they have ended."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

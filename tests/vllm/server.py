"""Runs vLLM's render server, which is its whole front end and needs no GPU, on loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOST, PORT = "127.0.0.1", 18731
# Keep every one. Without them vLLM reports its use, probes an outside address, or asks for Triton.
SETTINGS = {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": HOST,
    "HF_HUB_OFFLINE": "1",
}
Post = Callable[[str, dict[str, Any]], tuple[int, Any]]


@contextmanager
def serving(*options: str) -> Iterator[Post]:
    """Start a server, and give a function that posts to it and returns the status and the reply."""
    snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt"], ignore_patterns="*/*")
    socket.create_server((HOST, PORT)).close()  # Fails if another server would answer instead.

    def send(method: str, path: str, body: Any = None) -> tuple[int, Any]:
        connection = HTTPConnection(HOST, PORT, timeout=120)
        try:
            headers = {"Content-Type": "application/json"}
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read() or "null")
        finally:
            connection.close()

    command = [str(Path(sys.executable).with_name("vllm")), "launch", "render", MODEL]
    command += ["--host", HOST, "--port", str(PORT), *options]
    settings = os.environ | SETTINGS
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=settings, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 600
            while True:
                with suppress(ConnectionError):
                    if send("GET", "/health")[0] == 200:
                        break
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"vLLM did not start:\n{log.read().decode()[-4000:]}")
                time.sleep(0.5)
            yield lambda path, body: send("POST", path, {"model": MODEL, **body})
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()

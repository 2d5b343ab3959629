"""Keeps every test away from the user's own caches, and from OpenAI's servers."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests.support import zoo


def pytest_configure(config):
    # A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    scratch = tempfile.TemporaryDirectory(prefix="tokenry-tests-")
    config.add_cleanup(scratch.cleanup)
    os.environ["TOKENRY_CACHE_DIR"] = str(Path(scratch.name, "plans"))
    # A copy, because tiktoken also caches local files there by path, and would serve stale ones.
    ranks = shutil.copytree(zoo.path("tiktoken_cache"), Path(scratch.name, "tiktoken"))
    os.environ["TIKTOKEN_CACHE_DIR"] = str(ranks)


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, unaltered, to a file in the test's folder, and gives its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

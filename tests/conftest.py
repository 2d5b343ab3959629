"""Keeps every test away from the user's own caches, and from OpenAI's servers."""

import os
import shutil
import tempfile
from pathlib import Path

from tests import zoo


def pytest_configure(config):
    scratch = tempfile.TemporaryDirectory(prefix="tokenry-tests-")
    config.add_cleanup(scratch.cleanup)
    os.environ["TOKENRY_CACHE_DIR"] = str(Path(scratch.name, "plans"))
    # A copy, because tiktoken also caches local files there by path, and would serve stale ones.
    ranks = shutil.copytree(zoo.path("tiktoken_cache"), Path(scratch.name, "tiktoken"))
    os.environ["TIKTOKEN_CACHE_DIR"] = str(ranks)

"""Keeps every test away from the user's own caches, and from OpenAI's servers."""

import os
import tempfile

from tests import zoo


def pytest_configure(config):
    plans = tempfile.TemporaryDirectory(prefix="tokenry-plans-")
    config.add_cleanup(plans.cleanup)
    os.environ["TOKENRY_CACHE_DIR"] = plans.name
    os.environ["TIKTOKEN_CACHE_DIR"] = str(zoo.path("tiktoken_cache"))

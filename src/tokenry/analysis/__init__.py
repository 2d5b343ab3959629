"""Examines tokenizers. Each function returns data and prints nothing."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenry.analysis.figures import stats
    from tokenry.analysis.lints.run import check
    from tokenry.analysis.migration import compare
    from tokenry.analysis.prompt_cache.shared import prefix
    from tokenry.analysis.sizing import sweep
    from tokenry.analysis.translation import translate_ids, translate_logit_bias

# Imported on first use, so that a command pays only for its own.
_HOMES = {
    "check": "lints.run",
    "compare": "migration",
    "prefix": "prompt_cache.shared",
    "stats": "figures",
    "sweep": "sizing",
    "translate_ids": "translation",
    "translate_logit_bias": "translation",
}

__all__ = [
    "check",
    "compare",
    "prefix",
    "stats",
    "sweep",
    "translate_ids",
    "translate_logit_bias",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

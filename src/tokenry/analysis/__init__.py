"""Examines tokenizers. Each function returns data and prints nothing."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenry.analysis.checking.check import check
    from tokenry.analysis.comparing.compare import compare
    from tokenry.analysis.comparing.translate import translate_ids, translate_logit_bias
    from tokenry.analysis.prefixes.prefix import prefix
    from tokenry.analysis.statistics.stats import stats
    from tokenry.analysis.sweeping.sweep import sweep

# Imported on first use, so that a command pays only for its own.
_HOMES = {
    "check": "checking.check",
    "compare": "comparing.compare",
    "prefix": "prefixes.prefix",
    "stats": "statistics.stats",
    "sweep": "sweeping.sweep",
    "translate_ids": "comparing.translate",
    "translate_logit_bias": "comparing.translate",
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

"""Every lint, by its code.

The lints are read out of the modules that are named here. Importing a module registers nothing, so
the list depends neither on an import that looks unused nor on the order of imports.
"""

from tokenry.analysis.checking.findings import Lint
from tokenry.analysis.checking.lints import (
    conversations,
    embeddings,
    mismatch,
    prompts,
    roles,
    serving,
    settings,
    text,
    usage,
    vocabulary,
)

# Findings that rank alike come in this order, and within a module in the order of its text.
MODULES = (
    conversations,
    embeddings,
    mismatch,
    roles,
    settings,
    serving,
    text,
    usage,
    vocabulary,
    prompts,
)

LINTS = {
    each.code: each
    for module in MODULES
    for each in vars(module).values()
    if isinstance(each, Lint)
}

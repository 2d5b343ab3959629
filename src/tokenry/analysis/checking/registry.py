"""x"""

from tokenry.analysis.checking.findings import Lint
from tokenry.analysis.checking.lints import (
    embeddings,
    mismatch,
    prompts,
    roles,
    settings,
    text,
    usage,
    vocabulary,
)

MODULES = (embeddings, mismatch, roles, settings, text, usage, vocabulary, prompts)

LINTS = {
    each.code: each
    for module in MODULES
    for each in vars(module).values()
    if isinstance(each, Lint)
}

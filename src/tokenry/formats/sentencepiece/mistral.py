"""Recognises Mistral's `.model` files, and gives each the chat template of its version.

mistral-common reads the version from the end of the file's name, as in tokenizer.model.v3, which is
often lost. Here it follows from the pieces: those of version 1, or the control pieces that later
versions brought in.

One file cannot be told by its content. mistral-common has it as version 2, but Mistral 7B v0.3
publishes the same bytes as version 3. It is version 3 unless its name ends in ".v2", and has the
other version's template too, under the name "v2" or "v3". The two differ only in calls and results.
"""

import hashlib
from dataclasses import replace

from tokenry.formats.ranks.reader import with_bos
from tokenry.formats.templates import MISTRAL_MARKERS, mistral, with_chat
from tokenry.spec import Spec

# Version 1 has no control piece of its own. This is the SHA-256 of its pieces, with NUL between.
_V1_PIECES = 32000
_V1_DIGEST = "10dfbba944925c7eabd5534c13217433c6d73e61b8a9ba3ba736f9541b4a78c7"
_FIRST_CONTROLS = ("<s>", "</s>", "[INST]", "[/INST]", "[TOOL_CALLS]")
# Later versions exist only as tekken.json.
_VERSIONS = (11, 7)


def with_mistral_chat(spec: Spec, name: str) -> Spec:
    """`spec` with a chat template, if the file called `name` is one of Mistral's."""
    controls = [token.content for token in spec.added_tokens]
    if tuple(controls[: len(_FIRST_CONTROLS)]) != _FIRST_CONTROLS:
        return with_chat(spec, mistral(1, dummy_space=True)) if _is_v1(spec) else spec
    for version in _VERSIONS:
        if set(MISTRAL_MARKERS[version]) <= set(controls):
            return with_chat(spec, mistral(version))
    if "[PREFIX]" in controls:  # Version 2 never has it.
        return with_chat(spec, mistral(3))
    # `name` ends as the file's own name does, which is part of the key of a stored plan.
    version, other = (2, 3) if name.lower().endswith(".v2") else (3, 2)
    return with_chat(with_chat(spec, mistral(version)), mistral(other), f"v{other}")


def in_folder(spec: Spec, file: str) -> Spec:
    """`spec` with BOS before each text, if `file` shows a model's folder as Mistral publishes it.

    Such a folder names no class. The file alone is like any other, and inserts nothing.
    """
    if not (file.startswith("tokenizer.model.v") and spec.chat_templates):
        return spec
    origins = {**spec.origins, "template": "built in for Mistral"}
    return replace(with_bos(spec, "<s>"), origins=origins)


def _is_v1(spec: Spec) -> bool:
    """Whether the pieces begin with those of version 1. Others may have been added after them."""
    pieces = "\0".join(filter(None, spec.model.tokens[:_V1_PIECES]))
    return hashlib.sha256(pieces.encode()).hexdigest() == _V1_DIGEST

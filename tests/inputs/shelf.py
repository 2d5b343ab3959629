"""Each tokenizer of the zoo, ours and the references', loaded once for all these tests."""

from functools import cache

import tokenizers

import tokenry
from tests import zoo


@cache
def ours(name):
    return tokenry.load(zoo.path(name))


def reference(name):
    found = tokenizers.Tokenizer.from_file(str(zoo.path(name) / "tokenizer.json"))
    found.no_truncation()
    found.no_padding()
    return found


@cache
def transformers_tokenizer(name):
    """transformers' generic class, which runs the file as it is."""
    from transformers import TokenizersBackend

    tok = ours(name)
    pad = tok.id_to_token(tok.eos_id if tok.pad_id is None else tok.pad_id)
    backend = reference(name)
    found = TokenizersBackend(tokenizer_object=backend, pad_token=pad)
    # The class replaces a post-processor that inserts nothing, and with it the trimming of offsets.
    found.backend_tokenizer.post_processor = backend.post_processor
    return found

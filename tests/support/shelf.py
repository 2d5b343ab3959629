"""Each tokenizer of the zoo, ours and the references', loaded once for all these tests."""

import re
from functools import cache

import tokenizers

from tests.support import zoo

ours = zoo.load


def reference(name):
    found = tokenizers.Tokenizer.from_file(str(zoo.path(name) / "tokenizer.json"))
    found.no_truncation()
    found.no_padding()
    return found


def comparable(source, documents):
    """The documents, less the characters that give `source` wrong offsets: those that a charsmap
    deletes at the start of a text, after an added token, or after a character that it expands."""
    if "Precompiled" not in str(source.normalizer)[:200]:
        return documents
    sizes = {c: len(source.normalizer.normalize_str(c)) for c in set("".join(documents))}
    deleted = "".join(c for c, size in sizes.items() if not size)
    before = [token.content for token in source.get_added_tokens_decoder().values()]
    before += [c for c, size in sizes.items() if size > 1]
    pattern = re.compile(f"(^|{'|'.join(map(re.escape, before))})[\x01{re.escape(deleted)}]+")
    return [pattern.sub(r"\1", document) for document in documents]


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

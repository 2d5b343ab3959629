"""The tokenizer that vLLM gets: the drop-in for transformers, with a safe way to encode a chat.

vLLM's detokenizer, grammar back ends and parsers of tool calls all ask for transformers' class, so
the drop-in serves each of them as it is.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import TokenizersBackend
from vllm.tokenizers.hf import get_cached_tokenizer

from tokenry.base.errors import InputError
from tokenry.compat.transformers import chat, classes, from_pretrained
from tokenry.compat.transformers.tokenizer import TokenryTokenizer


@dataclass(frozen=True)
class ChatOptions:
    """What the renderer passes as `tokenizer_kwargs`, to ask for tokenry's chat.

    vLLM lets only transformers' own options through to the tokenizer, so this rides in one of them.
    """

    allow_loss: bool
    add_special_tokens: bool


class Serving(TokenizersBackend):
    """The part of a tokenizer that encodes the renderer's conversations."""

    def apply_chat_template(self, *args: Any, **options: Any) -> Any:
        call = chat.arguments(*args, **options)
        if not isinstance(asked := call["tokenizer_kwargs"], ChatOptions):
            return super().apply_chat_template(*args, **options)
        ids = chat.chat_of(self, call["conversation"], call, "text", asked.allow_loss).ids
        if not asked.add_special_tokens:
            return ids
        backend: Any = self.backend_tokenizer
        before, after = backend.template.around_text
        return [*before, *ids, *after]


class Loader:
    """What vLLM's registry holds. It asks nothing of this class but `from_pretrained`."""

    @staticmethod
    def from_pretrained(
        path_or_repo_id: str | Path, *, download_dir: str | None = None, **options: Any
    ) -> Any:
        made: Any = from_pretrained(path_or_repo_id, cache_dir=download_dir, **options)
        if not isinstance(made, TokenryTokenizer):
            raise InputError(
                f"{type(made).__name__} cannot run on tokenry. Leave out --tokenizer-mode tokenry."
            )
        classes.add_part(made, Serving)
        # The detokenizer needs this copy. A fault in making it should stop the start, not a reply.
        made._tokenizer.library_copy  # noqa: B018
        made._tokenizer.agree_with_streams()
        return get_cached_tokenizer(made)

"""The renderer, which turns a chat request into IDs in which users' text stays text.

It is vLLM's own in all else: the choice of template, the shapes of content, limits and time-outs.
vLLM's would render to text and then encode that, by when nobody knows who wrote which part.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from vllm.exceptions import VLLMValidationError
from vllm.renderers.hf import HfRenderer

from tokenry.base.errors import InputError
from tokenry.compat.vllm.tokenizer import ChatOptions, Loader, Serving

# The types of parts that hold only text. Any other stands for an image, a sound or embeddings.
_TEXT = ("text", "input_text", "output_text", "refusal", "thinking", "tool_reference")


class Renderer(HfRenderer):  # type: ignore[misc]
    """vLLM's renderer for Jinja templates, over `Tokenizer.chat`."""

    def __init__(self, config: Any, tokenizer: Any) -> None:
        # For a few types of model, vLLM loads transformers' tokenizer whatever the mode.
        if tokenizer is not None and not isinstance(tokenizer, Serving):
            tokenizer = Loader.from_pretrained(
                config.model_config.tokenizer,
                revision=config.model_config.tokenizer_revision,
                truncation_side=tokenizer.truncation_side,
            )
        super().__init__(config, tokenizer)

    def render_messages(self, messages: list[Any], params: Any) -> Any:
        return super().render_messages(messages, self._protected(messages, params))

    async def render_messages_async(self, messages: list[Any], params: Any) -> Any:
        return await super().render_messages_async(messages, self._protected(messages, params))

    # vLLM applies `add_special_tokens` only to text, so these two take it to the chat.

    def render_chat(self, chats: Any, chat_params: Any, tok_params: Any = None, **kw: Any) -> Any:
        return super().render_chat(chats, self._adding(chat_params, tok_params), tok_params, **kw)

    async def render_chat_async(
        self, chats: Any, chat_params: Any, tok_params: Any = None, **kw: Any
    ) -> Any:
        chat_params = self._adding(chat_params, tok_params)
        return await super().render_chat_async(chats, chat_params, tok_params, **kw)

    def _adding(self, params: Any, tok_params: Any) -> Any:
        adds = (tok_params or self.default_chat_tok_params).add_special_tokens
        given = {**params.chat_template_kwargs, "add_special_tokens": adds}
        return replace(params, chat_template_kwargs=given)

    def _protected(self, messages: list[Any], params: Any) -> Any:
        """The request's parameters, changed so that the tokenizer uses tokenry's chat."""
        given = dict(params.chat_template_kwargs)
        options = ChatOptions(
            allow_loss=given.pop("allow_loss", False) is True,
            add_special_tokens=bool(given.pop("add_special_tokens", False)),
        )
        if any(_is_media(part) for message in messages for part in _parts(message)):
            self._refuse_special_tokens([messages, given])
        else:
            given |= {"tokenize": True, "tokenizer_kwargs": options}
        return replace(params, chat_template_kwargs=given)

    def _refuse_special_tokens(self, data: Any) -> None:
        """vLLM writes the tokens for media into users' text, so that text cannot be kept apart."""
        tokenizer = self.get_tokenizer().backend_tokenizer.tokenizer
        try:
            tokenizer.count("".join(_texts(data)), special="error")
        except InputError as error:
            raise VLLMValidationError(
                "A request with images, sound or embeddings cannot have a special token in its "
                "text. Remove the token.",
                parameter="messages",
            ) from error


def _parts(message: Any) -> list[Any]:
    content = message.get("content")
    return content if isinstance(content, list) else []


def _is_media(part: Any) -> bool:
    return isinstance(part, Mapping) and part.get("type") not in _TEXT


def _texts(data: Any) -> Iterator[str]:
    """Each string in nested data. Types are left out, so that neighbouring texts meet."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping):
        for key, value in data.items():
            yield from _texts(value) if key != "type" else ()
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _texts(item)

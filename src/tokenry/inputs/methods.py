"""The methods of a Tokenizer that prepare a model's input. Each imports its module on first use."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from tokenry.base.checks import check_choice, check_ordered
from tokenry.base.errors import InputTypeError
from tokenry.engine import Engine, Special, Unit
from tokenry.inputs.batch import Batch

if TYPE_CHECKING:
    from tokenry.chunking.chunks import Chunk
    from tokenry.inputs.bias import LogitBias
    from tokenry.inputs.encoding import Encoding
    from tokenry.inputs.model_inputs import ModelInputs


def _unit(name: str, offsets: bool | Unit) -> Unit | None:
    check_choice(name, offsets, (False, True, "char", "byte"))
    return "char" if offsets is True else offsets or None


class InputMethods:
    _engine: Engine

    @cached_property
    def _uses_type_ids(self) -> bool:
        from tokenry.inputs.call import uses_type_ids

        return uses_type_ids(self._engine.template)

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool = True,
        special: Special = "text",
        offsets: bool | Unit = False,
        threads: int | None = None,
    ) -> Batch:
        """Encode many texts into flat arrays, on `threads` threads or else on every core.

        `offsets=True` adds each token's span in characters, and `offsets="byte"` in UTF-8 bytes.
        """
        if isinstance(texts, (str, bytes)) or not isinstance(texts, (list, Iterable)):
            raise InputTypeError(
                f"encode_batch takes a list of texts, not {type(texts).__name__}. "
                "For one text, call encode."
            )
        if not isinstance(texts, list):
            check_ordered("texts", texts)
        rows = self._engine.rows(
            texts,
            add_special_tokens=add_special_tokens,
            special=special,
            offsets=_unit("offsets", offsets),
            threads=threads,
        )
        return Batch(rows.ids, rows.bounds, rows.offsets)

    def tokenize(
        self,
        text: str | bytes | Sequence[str],
        text_pair: str | bytes | Sequence[str] | None = None,
        *,
        add_special_tokens: bool = True,
        special: Special = "text",
        offsets: Unit = "char",
        is_split_into_words: bool = False,
        add_prefix_space: bool = False,
    ) -> "Encoding":
        """The tokens of one text or pair, with their offsets, words and look-ups."""
        from tokenry.inputs import direct
        from tokenry.inputs.call import Call
        from tokenry.inputs.texts import read_texts

        kinds = (list, tuple) if is_split_into_words else (str, bytes)
        for given in (text,) if text_pair is None else (text, text_pair):
            if not isinstance(given, kinds):
                wanted = "one list of words" if is_split_into_words else "one text"
                raise InputTypeError(
                    f"tokenize takes {wanted}, not {type(given).__name__}. "
                    "For many texts, call the tokenizer itself or encode_batch."
                )
        texts, _ = read_texts(
            [text],
            None if text_pair is None else [text_pair],
            split=is_split_into_words,
            add_prefix_space=add_prefix_space,
        )
        call = Call(
            self._engine,
            texts,
            add_special_tokens=add_special_tokens,
            special=special,
            offsets=_unit("offsets", offsets) or "char",
            words=True,
        )
        cells = direct.cells(call)
        return call.encoding(0) if cells is None else call.encoding_of(cells, 0)

    def __call__(
        self,
        text: str | bytes | Iterable[Any],
        text_pair: str | bytes | Iterable[Any] | None = None,
        *,
        add_special_tokens: bool = True,
        special: Special = "text",
        padding: bool | Literal["longest", "max_length", "do_not_pad"] = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        truncation_side: Literal["right", "left", "middle"] | None = None,
        padding_side: Literal["right", "left"] | None = None,
        pad_to_multiple_of: int | None = None,
        pad_token: int | str | None = None,
        is_split_into_words: bool = False,
        add_prefix_space: bool = False,
        return_tensors: Literal["np", "pt"] | None = "np",
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_overflowing_tokens: bool = False,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool | Unit = False,
        return_length: bool = False,
        return_labels: bool = False,
        threads: int | None = None,
    ) -> "ModelInputs":
        """Prepare texts, or pairs of texts, for a model, with transformers' options and keys.

        The values are NumPy arrays, PyTorch tensors (`return_tensors="pt"`) or lists (None). Rows
        of different lengths, which only a call without padding gives, come as a list of arrays.
        """
        from tokenry.inputs.call import Call, read_options
        from tokenry.inputs.model_inputs import assemble
        from tokenry.inputs.texts import read_texts

        check_choice("return_tensors", return_tensors, ("np", "pt", None))
        cut, pad = read_options(
            self._engine,
            padding=padding,
            truncation=truncation,
            max_length=max_length,
            stride=stride,
            windows=return_overflowing_tokens,
            truncation_side=truncation_side,
            padding_side=padding_side,
            pad_to_multiple_of=pad_to_multiple_of,
            pad_token=pad_token,
        )
        texts, single = read_texts(
            text, text_pair, split=is_split_into_words, add_prefix_space=add_prefix_space
        )
        call = Call(
            self._engine,
            texts,
            add_special_tokens=add_special_tokens,
            special=special,
            truncation=cut,
            padding=pad,
            offsets=_unit("return_offsets_mapping", return_offsets_mapping),
            threads=threads,
            tensors=return_tensors,
        )
        if return_token_type_ids is None:
            return_token_type_ids = self._uses_type_ids
        wanted = {
            "token_type_ids": return_token_type_ids,
            "attention_mask": return_attention_mask is None or return_attention_mask,
            "special_tokens_mask": return_special_tokens_mask,
            "offset_mapping": return_offsets_mapping,
            "labels": return_labels,
            "length": return_length,
            "overflow_to_sample_mapping": return_overflowing_tokens,
        }
        return assemble(call, [key for key, asked in wanted.items() if asked], single=single)

    def chunk(
        self,
        text: str,
        max_tokens: int = 512,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        special: Special = "text",
    ) -> "list[Chunk]":
        """Cut a text at paragraph, sentence or word ends into chunks of at most `max_tokens`.

        Each chunk repeats up to `overlap` tokens of the one before. With none, they join to `text`.
        """
        from tokenry.chunking.chunks import Chunker

        return list(
            Chunker(
                self._engine,
                text,
                max_tokens=max_tokens,
                overlap=overlap,
                add_special_tokens=add_special_tokens,
                special=special,
            )
        )

    def logit_bias(
        self,
        words: str | Iterable[str] | Mapping[str, float],
        bias: float = -100,
        *,
        allow_loss: bool = False,
    ) -> "LogitBias":
        """Map the IDs of `words`, with and without a leading space and a capital, to a bias.

        `words` may map each word to a bias of its own. A form that takes several tokens cannot be
        biased without touching other words, so it is left out, and listed in `skipped`. A word with
        no other form is an error, unless `allow_loss`.
        """
        from tokenry.inputs.bias import logit_bias

        return logit_bias(self._engine, words, bias, allow_loss)

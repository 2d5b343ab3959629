"""What transformers' classes for translation add: `src_lang`, `tgt_lang` and `text_target`.

Those classes switch the one tokenizer between its two languages during a call. Here the target side
is a second tokenizer, so that no thread sees another's switch.
"""

import copy
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from transformers import TokenizersBackend

from tokenry.base import files
from tokenry.base.errors import InputError
from tokenry.compat.transformers.backend import Backend
from tokenry.engine import engine_of
from tokenry.formats.hf import languages
from tokenry.tokenizer import Tokenizer

_VOCABULARY = (".spm", ".model", "vocab.json")


class Translating(TokenizersBackend):
    """The part of a tokenizer that knows a source language and a target language."""

    _tokenizer: Any  # A Backend.
    _loaded: Tokenizer
    _target: Tokenizer | None  # Marian's second tokenizer. The others differ only in a token.
    _class_name: str
    tgt_lang: str | None

    def _set_up(self, loaded: Tokenizer, target: Tokenizer | None, class_name: str) -> None:
        """Take the languages from the settings, once transformers has read those."""
        self._loaded, self._target, self._class_name = loaded, target, class_name
        self.tgt_lang = self.init_kwargs.setdefault("tgt_lang", None)
        if code := self.init_kwargs.setdefault("src_lang", None):
            self.src_lang = code

    @property
    def lang_code_to_id(self) -> dict[str, int]:
        spec = self._tokenizer.spec
        found = languages.in_template(spec.template, spec.added_tokens)
        return found[1] if found else {}

    def get_lang_id(self, lang: str) -> int:
        """The ID of a language's token, as `forced_bos_token_id` needs it."""
        template = languages.chosen(self._tokenizer.spec, lang, self.name_or_path).template
        return min(template.ids.intersection(self.lang_code_to_id.values()))

    @property
    def src_lang(self) -> str | None:
        # A model's own class keeps it there, and goes back to it after a switch to the target.
        return vars(self).get("_src_lang") or self._inserted_language()

    @src_lang.setter
    def src_lang(self, code: str) -> None:
        template = languages.chosen(self._tokenizer.spec, code, self.name_or_path).template
        if template != self._tokenizer.template:
            self._tokenizer.edit(template=template)
        self._src_lang = self._inserted_language()

    def _inserted_language(self) -> str | None:
        inserted = self._tokenizer.template.ids
        return next((code for code, id in self.lang_code_to_id.items() if id in inserted), None)

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        *args: Any,
        **options: Any,
    ) -> Any:
        call = TokenizersBackend.__call__
        if text_target is None:
            return call(self, text, text_pair, None, None, *args, **options)
        labels = call(
            self._for_target(), None, None, text_target, text_pair_target, *args, **options
        )
        if text is None:
            return labels
        inputs = call(self, text, text_pair, None, None, *args, **options)
        inputs["labels"] = labels["input_ids"]
        return inputs

    def _for_target(self) -> Any:
        """A copy of this tokenizer, with the same settings, for text in the target language."""
        if not (self._target or self.tgt_lang):
            raise InputError("text_target needs a language. Set tgt_lang, or pass it on loading.")
        other = copy.copy(self)
        other._tokenizer = _target_backend(
            self._tokenizer.tokenizer, self._target, self.tgt_lang, self.name_or_path
        )
        # A model's class would switch the Backend, which is shared, back to the source.
        vars(other).update(_switch_to_input_mode=_stay, _switch_to_target_mode=_stay)
        return other

    def _decode(self, token_ids: Any, *args: Any, **options: Any) -> Any:
        """Decode by the target's vocabulary, where the model has one for each side."""
        is_apart = self.init_kwargs.get("separate_vocabs")
        by_source = options.pop("use_source_tokenizer", not is_apart) or not self._target
        side = self if by_source else self._for_target()
        return TokenizersBackend._decode(side, token_ids, *args, **options)

    def _save_pretrained(self, save_directory: Any, file_names: Any, *args: Any, **kw: Any) -> Any:
        """Save a Marian or M2M100 in its own files, since no tokenizer.json can stand for them."""
        source = engine_of(self._loaded).source
        if source is None or "vocab.json" not in source.files:
            return super()._save_pretrained(save_directory, file_names, *args, **kw)
        config = json.loads(Path(file_names[0]).read_bytes())
        config["tokenizer_class"] = self._class_name
        config["added_tokens_decoder"] = {
            id: token.__getstate__() for id, token in self.added_tokens_decoder.items()
        }
        own = {name: data for name, data in source.files.items() if name.endswith(_VOCABULARY)}
        files.write_file(file_names[0], json.dumps(config, indent=2).encode() + b"\n", force=True)
        for name, data in own.items():
            files.write_file(Path(save_directory, name), data, force=True)
        return (*file_names, *(str(Path(save_directory, name)) for name in own))


def _stay() -> None:
    """Stands in for a switch of languages, on the tokenizer that has only the target's."""


@lru_cache(maxsize=8)
def _target_backend(
    source: Tokenizer, target: Tokenizer | None, language: str, name: str
) -> Backend:
    """The Backend for the target side, with any tokens that were added to `source`."""
    if target is None:
        return Backend(Tokenizer(languages.chosen(source.spec, language, name)))
    backend = Backend(target)
    backend.add_tokens(Backend(source).get_added_tokens_decoder().values())
    return backend

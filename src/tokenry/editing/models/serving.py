"""Sees to it that transformers' AutoTokenizer gives an edited model's folder the edit's own IDs.

For some types of model, such as Qwen 2, it sets aside the declared class, and puts the vocabulary
into the steps of that type's class. An edit that changed the steps would then be undone in silence.
It makes one exception, for a folder that has a class of its own. So such a folder gets one, which
adds nothing to the generic class. Whoever does not trust remote code gets the generic class itself.
"""

import json
from pathlib import Path

from tokenry.base.errors import InputError
from tokenry.editing.models import architecture
from tokenry.formats.families.serving import FORCED_TYPES
from tokenry.saving.probes import mixtures
from tokenry.tokenizer import Tokenizer

_MODULE, _CLASS = "tokenization_edited", "EditedTokenizer"
_CODE = f'''"""Keeps AutoTokenizer from rebuilding tokenizer.json with the model type's steps."""

from transformers import PreTrainedTokenizerFast


class {_CLASS}(PreTrainedTokenizerFast):
    pass
'''
_TRIED_TOKENS = 50
_ALONE = "Save the tokenizer alone, and use remap_embeddings."


def settle(folder: Path, tok: Tokenizer, added: list[int], *, can_ask: bool) -> None:
    """Make the folder one that AutoTokenizer reads as `tok`, or refuse it.

    Without `can_ask`, transformers is not there to be tried, and the model's type decides.
    """
    if not can_ask:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") in FORCED_TYPES.split():
            _give_own_class(folder)
        return
    words = [tok.decode([id]) for id in added[-_TRIED_TOKENS:]]
    texts = [" ".join(["The 12345 of", *words, "and so on.\n"]), *mixtures()]
    texts += (f"a{word}b {word}" for word in words)
    ours = [tok.encode(text, add_special_tokens=False, special="parse") for text in texts]
    if _auto_ids(folder, texts) == ours:
        return
    _give_own_class(folder)
    for text, own, theirs in zip(texts, ours, _auto_ids(folder, texts), strict=True):
        if own != theirs:
            raise InputError(
                f"Beside this model, transformers gives {theirs} for {text!r}, and the edited "
                f"tokenizer {own}, so nothing was written. {_ALONE}"
            )


def _auto_ids(folder: Path, texts: list[str]) -> list[list[int]]:
    try:
        return architecture.auto_ids(folder, texts)
    except architecture.NotBuiltError as error:
        raise InputError(
            f"transformers could not open the edited tokenizer beside this model ({error}), so "
            f"nothing was written. {_ALONE}"
        ) from None


def _give_own_class(folder: Path) -> None:
    file = folder / "tokenizer_config.json"
    config = json.loads(file.read_bytes())
    config["auto_map"] = {"AutoTokenizer": [None, f"{_MODULE}.{_CLASS}"]}
    file.write_text(json.dumps(config, indent=2) + "\n", "utf-8")
    (folder / f"{_MODULE}.py").write_text(_CODE, "utf-8")

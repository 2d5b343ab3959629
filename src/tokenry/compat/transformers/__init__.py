"""transformers' tokenizer interface, on tokenry's kernel.

>>> from tokenry.compat.transformers import AutoTokenizer
>>> AutoTokenizer.from_pretrained("openai-community/gpt2")("Hello world")["input_ids"]
[15496, 995]

`tokenizer` has a subclass of transformers' own fast tokenizer, so all that is built on that class
works. Under it, `backend` stands in for the tokenizers library's Tokenizer, and `rows` for its
Encodings. `loading` finds the files and the default settings, and `options` applies the options
that change the pipeline. `making` puts these together under the model's own class, which `classes`
joins to ours, and `patching` has transformers do so for all that it loads. `translation` adds the
languages of translation models, and `chat` the masks of replies. Importing this package does not
import transformers; the first call does.
"""

from typing import TYPE_CHECKING, Any

from tokenry.base.extras import require

if TYPE_CHECKING:
    from tokenry.compat.transformers.loading import Origin
    from tokenry.compat.transformers.tokenizer import TokenryTokenizer

__all__ = ["AutoTokenizer", "from_pretrained", "patch", "unpatch"]


def from_pretrained(pretrained_model_name_or_path: "Origin", **options: Any) -> "TokenryTokenizer":
    """A `PreTrainedTokenizerFast` for a hub ID, a folder, a file, an encoding or a Tokenizer.

    The options are those of transformers' `AutoTokenizer.from_pretrained`.
    """
    _require()
    from tokenry.compat.transformers.making import load

    made: TokenryTokenizer = load(pretrained_model_name_or_path, options)
    return made


def patch() -> None:
    """From now on, run every fast tokenizer that transformers loads in this process on tokenry.

    That includes those of `pipeline`, `AutoProcessor` and other libraries. Each keeps its model's
    class. A second call changes nothing.
    """
    _require()
    from tokenry.compat.transformers import patching

    patching.install()


def unpatch() -> None:
    """Undo `patch`. Tokenizers that were loaded meanwhile stay on tokenry."""
    _require()
    from tokenry.compat.transformers import patching

    patching.remove()


def _require() -> None:
    require("transformers.tokenization_utils_tokenizers", extra="transformers", purpose=__name__)


class AutoTokenizer:
    """Stands in for transformers' class, so that only the import changes."""

    from_pretrained = staticmethod(from_pretrained)

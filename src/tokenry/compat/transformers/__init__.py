"""transformers' tokenizer interface, on tokenry's kernel.

>>> from tokenry.compat.transformers import AutoTokenizer
>>> AutoTokenizer.from_pretrained("openai-community/gpt2")("Hello world")["input_ids"]
[15496, 995]

`tokenizer` has a subclass of transformers' own fast tokenizer, so all that is built on that class
works. Under it, `backend` stands in for the tokenizers library's Tokenizer, and `rows` for its
Encodings. `loading` finds the files and the default settings, and `options` applies the options
that change the pipeline. `translation` adds the languages of translation models. Importing this
package does not import transformers; the first call does.
"""

from typing import TYPE_CHECKING, Any

from tokenry.base.extras import require

if TYPE_CHECKING:
    from tokenry.compat.transformers.loading import Origin
    from tokenry.compat.transformers.tokenizer import TokenryTokenizer

__all__ = ["AutoTokenizer", "from_pretrained"]


def from_pretrained(pretrained_model_name_or_path: "Origin", **options: Any) -> "TokenryTokenizer":
    """A `PreTrainedTokenizerFast` for a hub ID, a folder, a file, an encoding or a Tokenizer.

    The options are those of transformers' `AutoTokenizer.from_pretrained`.
    """
    require("transformers.tokenization_utils_tokenizers", extra="transformers", purpose=__name__)
    from tokenry.compat.transformers.tokenizer import load

    return load(pretrained_model_name_or_path, options)


class AutoTokenizer:
    """Stands in for transformers' class, so that only the import changes."""

    from_pretrained = staticmethod(from_pretrained)

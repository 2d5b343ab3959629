"""Which encoding each of OpenAI's models uses. Callers may add to both tables."""

from tokenry.compat.errors import UnknownKeyError
from tokenry.compat.tiktoken.core import Encoding
from tokenry.compat.tiktoken.registry import get_encoding

__all__ = [
    "MODEL_PREFIX_TO_ENCODING",
    "MODEL_TO_ENCODING",
    "encoding_for_model",
    "encoding_name_for_model",
]


def _table(**names: str) -> dict[str, str]:
    """The encoding of each model, from each encoding's models between spaces."""
    return {name: encoding for encoding, listed in names.items() for name in listed.split()}


def _sized(pattern: str) -> str:
    """The pattern filled in with each of GPT-3's four sizes."""
    return " ".join(map(pattern.format, ("ada", "babbage", "curie", "davinci")))


MODEL_TO_ENCODING = _table(
    o200k_base="o1 o3 o4-mini gpt-5 gpt-4.1 gpt-4o",
    cl100k_base="gpt-4 gpt-3.5-turbo gpt-3.5 gpt-35-turbo davinci-002 babbage-002 "
    "text-embedding-ada-002 text-embedding-3-small text-embedding-3-large",
    p50k_base="text-davinci-002 text-davinci-003 code-davinci-001 code-davinci-002 "
    "code-cushman-001 code-cushman-002 davinci-codex cushman-codex",
    p50k_edit="text-davinci-edit-001 code-davinci-edit-001",
    r50k_base=_sized("{0} text-{0}-001 text-similarity-{0}-001 text-search-{0}-doc-001")
    + " code-search-ada-code-001 code-search-babbage-code-001",
    gpt2="gpt2 gpt-2",
)

MODEL_PREFIX_TO_ENCODING = _table(  # The first that matches decides.
    o200k_base="o1- o3- o4-mini- gpt-5 gpt-4.5- gpt-4.1- chatgpt-4o- gpt-4o- ft:gpt-4o",
    cl100k_base="gpt-4- gpt-3.5-turbo- gpt-35-turbo- ft:gpt-4 ft:gpt-3.5-turbo ft:davinci-002 "
    "ft:babbage-002",
    o200k_harmony="gpt-oss-",
)


def encoding_name_for_model(model_name: str) -> str:
    """The name of a model's encoding. An unknown model is a KeyError."""
    prefixes = MODEL_PREFIX_TO_ENCODING.items()
    by_prefix = (name for prefix, name in prefixes if model_name.startswith(prefix))
    if found := MODEL_TO_ENCODING.get(model_name) or next(by_prefix, None):
        return found
    raise UnknownKeyError(
        f"No encoding is known for the model {model_name}. Name one with get_encoding."
    )


def encoding_for_model(model_name: str) -> Encoding:
    return get_encoding(encoding_name_for_model(model_name))

"""Joins a model's own tokenizer class to tokenry's, and says what such a class needs.

    WhisperTokenizer (joined)  ->  WhisperTokenizer  ->  TokenryTokenizer  ->  TokenizersBackend

The model's class comes first, so its methods run as ever, and where they call `super()` they reach
tokenry. What a class needs is read from its code, so no model is named here.
"""

import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

from transformers import TokenizersBackend


@cache
def joined(*bases: type) -> Any:
    """The class with these bases, under the name of the model's. transformers saves that name."""
    if len(bases) == 1:
        return bases[0]
    named = next((base for base in bases if not base.__module__.startswith("tokenry.")), bases[-1])

    def reduce(self: Any) -> Any:
        # No module holds this class, so a pickle names its bases. A subclass names itself.
        return _blank, bases if type(self) is kind else (type(self),), vars(self)

    # transformers saves a repository's own class by copying the file of its module.
    module = __name__ if named.__module__.startswith("transformers.") else named.__module__
    members = {"__module__": module, "__reduce__": reduce, "_joins": bases}
    kind = type(named.__name__, bases, members)
    return kind


def add_part(tokenizer: Any, part: type) -> None:
    """Put one more class in front of those that a tokenizer has."""
    kind = type(tokenizer)
    tokenizer.__class__ = joined(part, *vars(kind).get("_joins", [kind]))


def _blank(*bases: type) -> Any:
    return object.__new__(joined(*bases))


def _methods(model_class: type) -> Iterator[Any]:
    """The methods and properties that a class adds to TokenizersBackend, apart from `__init__`."""
    for base in model_class.__mro__:
        if base not in TokenizersBackend.__mro__ and not base.__module__.startswith("tokenry."):
            for name, value in vars(base).items():
                if name != "__init__" and (inspect.isroutine(value) or isinstance(value, property)):
                    yield value


def _uses(model_class: type, name: str) -> bool:
    functions = (inspect.unwrap(each) for each in _methods(model_class) if inspect.isfunction(each))
    return any(name in function.__code__.co_names for function in functions)


def has_code(model_class: type) -> bool:
    """Whether a class does more than build a pipeline, and so needs what its `__init__` sets."""
    return any(_methods(model_class))


def kept_flags(model_class: Any) -> dict[str, bool]:
    """The flags that `__init__` would keep as attributes, with their defaults."""
    setup = inspect.unwrap(model_class.__init__)
    return {
        name: parameter.default
        for name, parameter in inspect.signature(setup).parameters.items()
        if isinstance(parameter.default, bool) and name in setup.__code__.co_names
    }


def writes_template(model_class: type) -> bool:
    """Whether a class keeps the template in step with its settings, such as a language."""
    return _uses(model_class, "post_processor")


def drives_library(model_class: type) -> bool:
    """Whether a class calls the tokenizers library's encoder itself, as those with boxes do."""
    return _uses(model_class, "encode_batch")

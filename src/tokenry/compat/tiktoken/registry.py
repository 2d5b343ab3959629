"""The encodings that have names: OpenAI's, and those of plugins in the package tiktoken_ext.

Each is made once, on first use, and all threads then share it.
"""

import copyreg
import importlib
import importlib.util
import pkgutil
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from tokenry.base.errors import InputError
from tokenry.compat.tiktoken.core import Encoding
from tokenry.engine import Engine
from tokenry.formats.ranks import openai
from tokenry.formats.source import Source
from tokenry.tokenizer import Tokenizer

__all__ = ["ENCODINGS", "ENCODING_CONSTRUCTORS", "get_encoding", "list_encoding_names"]


def _published(name: str) -> Encoding:
    """One of OpenAI's encodings, fetched if it is not yet in the cache."""
    # Not through `load`, where a folder called "gpt2" would come before the encoding.
    source = Source(name, openai.fetch(name), {"encoding": name})
    return Encoding._over(name, Tokenizer(Engine.from_source(source)))


def _published_arguments(name: str) -> dict[str, Any]:
    return _published(name)._arguments()


Constructors = dict[str, Callable[[], dict[str, Any]]]

_PUBLISHED: Constructors = {name: partial(_published_arguments, name) for name in openai.FILES}
_LOCK = threading.RLock()  # Re-entrant: a plugin's constructor may ask for another encoding.

ENCODINGS: dict[str, Encoding] = {}
"""The encodings that have been loaded, by name."""

ENCODING_CONSTRUCTORS: Constructors = dict(_PUBLISHED)
"""For each name, a function that gives the arguments of its Encoding."""


@cache
def _add_plugins() -> None:
    """Add the plugins' constructors, once. If one plugin is faulty, none is added."""
    package = importlib.util.find_spec("tiktoken_ext")
    found: Constructors = {}
    for plugin in pkgutil.iter_modules((package and package.submodule_search_locations) or []):
        if plugin.name == "openai_public":  # tiktoken's own, if that is installed.
            continue
        module = importlib.import_module(f"tiktoken_ext.{plugin.name}")
        if not hasattr(module, "ENCODING_CONSTRUCTORS"):
            raise InputError(f"The plugin {module.__name__} must define ENCODING_CONSTRUCTORS.")
        if taken := module.ENCODING_CONSTRUCTORS.keys() & {*found, *_PUBLISHED}:
            raise InputError(f"The plugin {module.__name__} must rename {min(taken)}: it is taken.")
        found |= module.ENCODING_CONSTRUCTORS
    ENCODING_CONSTRUCTORS.update(found)


def list_encoding_names() -> list[str]:
    with _LOCK:
        _add_plugins()
        return list(ENCODING_CONSTRUCTORS)


def get_encoding(encoding_name: str) -> Encoding:
    """The one Encoding of this name. An unknown name is a ValueError."""
    if isinstance(encoding_name, str) and encoding_name in ENCODINGS:
        return ENCODINGS[encoding_name]
    with _LOCK:
        if encoding_name not in (names := list_encoding_names()):
            raise InputError(f"Unknown encoding {encoding_name!r}. Use one of {', '.join(names)}.")
        if encoding_name not in ENCODINGS:
            constructor = ENCODING_CONSTRUCTORS[encoding_name]
            # Unless a caller has replaced its constructor, a published encoding can use the stored
            # plan, which is much quicker than building it from its ranks.
            is_published = constructor is _PUBLISHED.get(encoding_name)
            made = _published(encoding_name) if is_published else Encoding(**constructor())
            ENCODINGS[encoding_name] = made
        return ENCODINGS[encoding_name]


def _reduce(encoding: Encoding) -> Any:
    """Pickle a registered encoding as its name, so that a worker is not sent megabytes of ranks."""
    if ENCODINGS.get(encoding.name) is encoding:
        return get_encoding, (encoding.name,)
    return encoding.__reduce_ex__(2)  # The usual way, through `__getstate__`.


copyreg.pickle(Encoding, _reduce)

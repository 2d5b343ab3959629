"""From words to the map of IDs that serving APIs take as a logit bias.

A model can write "may" as any of `may`, ` may`, `May` and ` May`, which are different tokens, so
each form gets the bias. A form of several tokens is left out, since biasing those would touch other
words too.
"""

from collections.abc import Iterable, Mapping
from numbers import Integral

from tokenry.base.checks import real_number
from tokenry.base.errors import InputError, InputTypeError, first_few
from tokenry.engine import Engine


class LogitBias(dict[int, float]):
    """A bias for each ID. `skipped` has the IDs of each form that is not one known token."""

    skipped: dict[str, list[int]]


def logit_bias(
    engine: Engine, words: str | Iterable[str] | Mapping[str, float], bias: float, allow_loss: bool
) -> LogitBias:
    """The bias of each token that is a form of one of `words`. See `Tokenizer.logit_bias`."""
    result = LogitBias()
    result.skipped = {}
    biases = _read(words, bias)
    owners: dict[int, str] = {}  # The word that first gave each ID its bias.
    unbiased = dict.fromkeys(biases)
    for capital in (False, True):  # A word that is given with a capital keeps its own bias.
        for given, value in biases.items():
            word = given.strip(" ") or given
            spelling = word[0].title() + word[1:] if capital else word
            for form in (spelling,) if word.isspace() else (spelling, " " + spelling):
                ids = _within_text(engine, form)
                if len(ids) != 1 or ids[0] == engine.roles.get("unk"):
                    result.skipped[form] = ids
                    continue
                unbiased.pop(given, None)
                owner = owners.setdefault(ids[0], given)
                if result.setdefault(ids[0], value) != value and not capital:
                    raise InputError(
                        f"{owner!r} and {given!r} are both token {ids[0]} of {engine.name}, "
                        "so they cannot have different biases."
                    )
    if unbiased and not allow_loss:
        raise InputError(
            f"{engine.name} has no single token for {first_few(list(map(repr, unbiased)))}, "
            "so a bias would do nothing. To leave such words out, pass allow_loss=True."
        )
    return result


def _read(words: str | Iterable[str] | Mapping[str, float], bias: float) -> dict[str, float]:
    """The bias of each word, checked: its own if `words` is a mapping, and otherwise `bias`."""
    if not isinstance(words, Iterable):
        raise InputTypeError(f"words must be a list of words, not {type(words).__name__}.")
    listed = [words] if isinstance(words, str) else list(words)
    biases: dict[str, float] = {}
    for word in listed:
        if not isinstance(word, str) or not word:
            raise InputError(f"Each word must be a string that is not empty, unlike {word!r}.")
        value: object = words[word] if isinstance(words, Mapping) else bias
        # A whole number stays one, so that JSON has -100 and not -100.0.
        name = f"The bias of {word!r}"
        biases[word] = int(value) if isinstance(value, Integral) else real_number(name, value)
    return biases


def _within_text(engine: Engine, form: str) -> list[int]:
    """The IDs of `form` after other text, where no tokenizer puts a space of its own before it."""

    def encode(text: str) -> list[int]:
        return engine.encode(text, add_special_tokens=False, special="text")

    # The lead is what the form is least likely to merge with. If it does, it is encoded alone.
    lead = "a" if form[0].isspace() else "\n"
    before, ids = encode(lead), encode(lead + form)
    return ids[len(before) :] if ids[: len(before)] == before else encode(form)

"""What a row of the table of families can say. Lists of names are separated by spaces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tokenry.spec import Model, Normalizer, PreTokenizer

Vocabulary = Literal["wordpiece", "merges", "sentencepiece", "ranks", "bytes"]
Adjustment = Literal["fairseq_ids", "listed_ids", "sentinels", "mask_last", "optional_prefix"]


@dataclass(frozen=True)
class When:
    """A normalizer that a class has only while a flag of tokenizer_config.json has this `value`."""

    step: Normalizer
    flag: str
    value: bool
    default: bool


@dataclass(frozen=True)
class Pipeline:
    """The steps that a class builds in its code, whatever tokenizer.json has.

    An empty `Precompiled` stands for the file's own charsmap. `settings` are the keys of
    tokenizer_config.json that change the pre-tokenizers.
    """

    model: type[Model]
    normalizers: tuple[Normalizer | When, ...]
    pre_tokenizers: tuple[PreTokenizer, ...]
    settings: str = ""
    byte_fallback: bool = False
    sets_template: bool = False  # If not, it keeps that of tokenizer.json.
    needs_json: bool = False  # It reads its vocabulary from no other file.


@dataclass(frozen=True)
class Languages:
    """The tokens with which a translation model is told the language of a text.

    `shape` is a regex for such a token, and `spelling` makes one of a code. `codes` are in the
    order of their IDs; the config's `language_codes` chooses among the lists, the first by default.
    """

    shape: str
    default: str
    codes: Mapping[str, str] = field(default_factory=dict)
    spelling: str = "{}"
    # The templates for one text and for two, if the config sets `legacy_behaviour`.
    legacy: tuple[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Correction:
    """A known way in which a family's files differ from what its models were trained on.

    It applies only where the fault is really present. `flag` is a key of tokenizer_config.json that
    asks for it if true, and forbids it if false. If the key is absent, `default` holds.
    """

    reason: str
    source: str
    flag: str | None = None
    default: bool = False
    # The model type is evidence enough, whichever class the folder declares.
    any_class: bool = False


@dataclass(frozen=True, kw_only=True)
class Resplit(Correction):
    """The split pattern named `stale` stands where the one named `right` belongs.

    A folder may state the right one itself, and is then believed: in the key `stated_as` of
    tokenizer_config.json, or in the publisher's file `stated_in`. If other vocabularies also go
    with the model type, `landmarks` tells this one: an ID, and the tokens from there on.
    """

    stale: str
    right: str
    stated_as: str | None = None
    stated_in: str | None = None
    landmarks: tuple[int, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Insert(Correction):
    """The template lacks the token that opens, or that closes, every text."""

    role: Literal["bos", "eos"]


@dataclass(frozen=True, kw_only=True)
class Lower(Correction):
    """No step lower-cases the text."""


@dataclass(frozen=True)
class Segmenter:
    """A program that cuts or rewrites a text before the vocabulary sees it, and that tokenry lacks.

    `packages` are what transformers needs for it. If the flag `switch` of tokenizer_config.json is
    false, the class takes text whose words are already separated by spaces.
    """

    name: str
    packages: str
    switch: str | None = None


@dataclass(frozen=True)
class Family:
    """Tokenizer classes that behave alike, and the model types that choose them.

    Classes are named without "Tokenizer". The source of a row is the code of those classes in
    transformers, unless `source` names another; each correction has its own reason and source.

    `roles` gives each role's default token. `vocabulary` is the kind of bare file that the family
    can be rebuilt from; without one, only its tokenizer.json is read.

    `single` and `pair` are templates. "A" and "B" are the texts, "language" is the language's
    token, any other word is a role, and "|" starts type ID 1. BERT's pair is "cls A sep | B sep".
    """

    name: str
    classes: str
    model_types: str
    roles: Mapping[str, str] = field(default_factory=dict)
    vocabulary: Vocabulary | None = None
    single: str = "A"
    pair: str = "A | B"
    padding_side: Literal["left", "right"] = "right"
    pipeline: Pipeline | None = None
    # The roles whose tokens take the white space before them, and those that take it after them.
    lstrip: str = ""
    rstrip: str = ""
    trims_offsets: bool = False  # Unless the config's `trim_offsets` is false.
    # What the class changes in a SentencePiece model. `hf/rebuild.py` has a function for each.
    adjustment: Adjustment | None = None
    suffix: str = ""  # Of a vocab.json: on the last token of each piece.
    # Of bytes: the roles whose tokens come before them, and how many `<extra_id_N>` follow.
    leading: str = ""
    sentinels: int = 0
    # Of a rank file: its name, its pattern's, and how many special tokens follow the ranks.
    rank_file: str = ""
    pattern: str = ""
    reserved: int = 0
    languages: Languages | None = None
    segmenter: Segmenter | None = None
    writes_json: bool = True  # Whether the class can save a tokenizer.json.
    corrections: tuple[Correction, ...] = ()
    source: str = "transformers"

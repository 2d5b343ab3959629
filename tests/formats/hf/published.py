"""Folders in the layouts that models are published in, filled with stand-in vocabularies."""

import json
from functools import cache

import sentencepiece
import tokenizers
import transformers

from tests.formats.support import added, folder
from tests.support import texts, zoo
from tokenry.base.alphabet import ALPHABET
from tokenry.spec.patterns import PATTERNS


@cache
def documents():
    real = [text[:1500] for kind in ("prose", "code", "world") for text in texts.sample(kind)[:20]]
    return ["", "'The'", *real, *texts.awkward(3, 200)]


def auto(path, **options):
    return transformers.AutoTokenizer.from_pretrained(path, **options)


def split_by(pattern):
    """The pre-tokenizer that converters write for a pattern of this name."""
    split = {"pattern": {"Regex": PATTERNS[pattern]}, "behavior": "Isolated", "invert": False}
    spell = {"add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    steps = [{"type": "Split", **split}, {"type": "ByteLevel", **spell}]
    return {"type": "Sequence", "pretokenizers": steps}


@cache
def old_mistral_json():
    """Mistral Small 3.1's tokenizer.json: the real vocabulary, with the old converter's pattern."""
    from transformers.integrations.mistral.tokenizer import MistralConverter

    converted = MistralConverter(str(zoo.path("tekken") / "tekken.json")).converted()
    converted.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", pair="<s> $A <s>:1 $B:1", special_tokens=[("<s>", 1)]
    )
    return json.dumps({**json.loads(converted.to_str()), "pre_tokenizer": split_by("llama3")})


def mistral(path, config=(), *, tekken=False):
    files = {
        "tokenizer.json": old_mistral_json(),
        "tokenizer_config.json": {"tokenizer_class": "LlamaTokenizerFast", **dict(config)},
        "config.json": {"model_type": "mistral3", "transformers_version": "4.50.0"},
    }
    return folder(path, files, like="tekken", only=["tekken.json"] * tekken)


@cache
def _trained():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
        [
            tokenizers.pre_tokenizers.Split(tokenizers.Regex(PATTERNS["qwen35"]), "isolated"),
            tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=3000, initial_alphabet=list(ALPHABET), show_progress=False
    )
    tokenizer.train_from_iterator([*documents(), *["नमस्ते दुनिया สวัสดี"] * 50], trainer)
    return json.loads(tokenizer.to_str())["model"]


def small_json(pattern):
    """A small byte-level tokenizer.json whose merges cross combining marks. It inserts nothing."""
    model, names = _trained(), ["<|endoftext|>", "<s>", "</s>"]
    spell = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    return {
        "version": "1.0",
        "added_tokens": [
            added(n, t, special=True) for n, t in enumerate(names, len(model["vocab"]))
        ],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": split_by(pattern),
        "post_processor": spell,
        "decoder": spell,
        "model": model,
    }


def with_configs(path, file, declared, model_type, **config):
    """A folder with a tokenizer.json, its declared class and its model type. Either may be None."""
    files = {
        "tokenizer.json": file,
        "tokenizer_config.json": {"tokenizer_class": declared, **config},
        "config.json": {"model_type": model_type} if model_type else {},
    }
    return folder(path, files)


def pieces(model):
    """The pieces of a SentencePiece model, given as bytes, after its three special ones."""
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return processor.id_to_piece(list(range(3, len(processor))))

"""Small SentencePiece models, trained and edited by sentencepiece itself."""

import io
import random
from functools import cache, partial

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tests.formats.comparing import assert_same
from tests.support import texts, zoo

ZOO = {
    "mistral-v1": "tokenizer.model",
    "mistral-v7": "tokenizer.model",
    "t5-small": "spiece.model",
    "xlm-roberta-base": "sentencepiece.bpe.model",
}
Piece = sentencepiece_model_pb2.ModelProto.SentencePiece


def real_model(name):
    return zoo.path(name) / ZOO[name]


@cache
def lines():
    return [line for text in texts.sample("prose")[:12] for line in text.splitlines() if line]


@cache
def trained(model_type, **options):
    """The bytes of a model. Several symbols are given as one string, with commas."""
    file = io.BytesIO()
    size = 600 if options.get("byte_fallback") else 300
    usual = {"vocab_size": size, "hard_vocab_limit": False, "normalization_rule_name": "identity"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines()),
        model_writer=file,
        model_type=model_type,
        num_threads=1,
        minloglevel=2,
        **usual | options,
    )
    return file.getvalue()


def edited(data, edit):
    proto = sentencepiece_model_pb2.ModelProto.FromString(data)
    edit(proto)
    return proto.SerializeToString()


def assert_agrees(tok, data, inputs):
    """`tok` gives the IDs and the text that sentencepiece gives for the model in `data`."""
    reference = sentencepiece.SentencePieceProcessor(model_proto=data)
    assert_same(partial(tok.encode, add_special_tokens=False), reference.encode, inputs)
    rng = random.Random(0)
    size = reference.vocab_size()
    jumbles = [rng.choices(range(rng.choice([4, min(size, 300), size])), k=6) for _ in range(100)]
    decode = partial(tok.decode, skip_special_tokens=True)
    assert_same(decode, reference.decode, [*map(reference.encode, inputs), *jumbles])

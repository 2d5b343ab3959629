"""The parts of SentencePiece's protobuf schema that decide IDs and decoded text.

The message classes are made at run time from a small table. So no generated code is kept, and the
sentencepiece package is not needed. protobuf skips the fields that the table leaves out.
"""

from enum import IntEnum
from functools import cache
from typing import Any

ROLE_PIECES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>"}
"""The control piece of each role, unless the file names another."""


class Kind(IntEnum):
    """A piece's type. GGUF numbers its token types alike."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class Algorithm(IntEnum):
    """The type of a model, as `trainer_spec.model_type` numbers it."""

    UNIGRAM = 1
    BPE = 2
    WORD = 3
    CHAR = 4


# Each field's number, type and default. Strings are read as bytes and enums as integers, which is
# the same on the wire, so that a bad value reaches the reader's own checks.
_SCHEMA: dict[str, dict[str, tuple[int, str, str | None]]] = {
    "Piece": {
        "piece": (1, "bytes", None),
        "score": (2, "float", None),
        "type": (3, "int32", "1"),
    },
    "Trainer": {
        "model_type": (3, "int32", "1"),
        "vocab_size": (4, "int32", None),
        "treat_whitespace_as_suffix": (24, "bool", None),
        "byte_fallback": (35, "bool", None),
        "unk_id": (40, "int32", None),
        "bos_id": (41, "int32", None),
        "eos_id": (42, "int32", None),
        "pad_id": (43, "int32", None),
        "unk_surface": (44, "bytes", r" \342\201\207 "),
        "unk_piece": (45, "bytes", None),
        "bos_piece": (46, "bytes", None),
        "eos_piece": (47, "bytes", None),
        "pad_piece": (48, "bytes", None),
    },
    "Normalizer": {
        "name": (1, "bytes", None),
        "precompiled_charsmap": (2, "bytes", None),
        "add_dummy_prefix": (3, "bool", "true"),
        "remove_extra_whitespaces": (4, "bool", "true"),
        "escape_whitespaces": (5, "bool", "true"),
    },
    "Model": {
        "pieces": (1, "Piece", None),
        "trainer_spec": (2, "Trainer", None),
        "normalizer_spec": (3, "Normalizer", None),
        "denormalizer_spec": (5, "Normalizer", None),
    },
}


@cache
def model_class() -> Any:
    """The message class of a whole file. Its pool is private, so it clashes with no other copy."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    types = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece.proto", syntax="proto2")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, type_name, default) in fields.items():
            field = message.field.add(name=name, number=number, default_value=default)
            field.label = types.LABEL_REPEATED if name == "pieces" else types.LABEL_OPTIONAL
            if type_name in _SCHEMA:
                field.type, field.type_name = types.TYPE_MESSAGE, f".{type_name}"
            else:
                field.type = types.Type.Value(f"TYPE_{type_name.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))

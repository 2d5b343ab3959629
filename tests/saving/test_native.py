"""Our own format, and the fingerprint. Both must outlive every change to the Spec."""

import gzip
import json
import random
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pytest

import tokenry
from tests.formats.support import document, folder
from tests.saving.samples import EVERYTHING, byte_bpe
from tests.support import zoo
from tokenry import spec as s
from tokenry.base.errors import FormatError, TokenryError
from tokenry.formats import native
from tokenry.spec.fingerprint import fingerprint

# Written by the first release. Users hold files and fingerprints like these: never regenerate it.
STORED = json.loads(Path(__file__).with_name("version_1.json").read_text("ascii"))


def packed(content, version=1):
    """A file laid out as the manual says."""
    text = content if isinstance(content, bytes) else json.dumps(content).encode()
    return b"\x89TOKENRY" + version.to_bytes(4, "little") + gzip.compress(text)


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_spec_survives_whole(name):
    spec = EVERYTHING[name]
    copy = native.read(native.write(spec), "a.tokenry")
    assert copy == spec
    assert copy.stored == spec.stored
    assert native.write(copy) == native.write(spec)


@pytest.mark.parametrize("name", EVERYTHING)
def test_files_and_fingerprints_of_version_1_still_hold(name):
    spec = native.read(packed(STORED[name]["spec"]), name)
    assert spec == EVERYTHING[name]
    assert fingerprint(spec) == STORED[name]["fingerprint"]


def test_a_file_saved_by_the_first_release_opens():
    tok = tokenry.load(
        Path(__file__).with_name("version_1.tokenry"),
        fingerprint="v1-f5cd08d1fddedbdfb4bcf8034f28c66b",
    )
    assert tok.encode("ABC ab</s>", special="parse") == [258, 257, 32, 256, 259]
    assert (tok.eos_id, tok.decode([257, 259])) == (259, "abc</s>")


def test_roles_that_the_first_release_saved_in_a_folder_are_read(tmp_path):
    config = {"tokenry": {"version": 1, "roles": {"pad": 4}}}
    folder(tmp_path, {"tokenizer.json": document(), "tokenizer_config.json": config})
    assert tokenry.load(tmp_path).pad_id == 4


def test_no_default_has_changed():
    """A fingerprint leaves defaults out, so a new one would give other IDs the old hash."""
    for name, defaults in STORED["defaults"].items():
        now = {field.name: repr(field.default) for field in fields(getattr(s, name))}
        assert {key: now[key] for key in defaults} == defaults


def test_a_new_field_counts_only_away_from_its_default():
    @dataclass(frozen=True)
    class Digits:
        individual: bool = False
        ascii_only: bool = False

    def hashed(step):
        return fingerprint(byte_bpe(pre_tokenizers=(step,)))

    assert hashed(Digits(True)) == hashed(s.Digits(True)) != hashed(Digits(True, True))


def test_whatever_decides_ids_changes_the_fingerprint():
    base = byte_bpe("a b", "b c")
    token = s.AddedToken(258, "<s>")
    variants = [
        base,
        byte_bpe("b c", "a b", extra=["ab"]),
        replace(base, model=replace(base.model, ignore_merges=True)),
        replace(base, normalizers=(s.Lowercase(),)),
        replace(base, pre_tokenizers=(s.ByteLevel(add_prefix_space=True),)),
        replace(base, added_tokens=(token,)),
        replace(base, added_tokens=(replace(token, special=True),)),
        replace(base, added_tokens=(replace(token, lstrip=True),)),
        replace(base, template=s.Template(single=(s.Slot((0,)), s.Slot("A")))),
    ]
    assert len(set(map(fingerprint, variants))) == len(variants)


def test_nothing_else_changes_the_fingerprint():
    spec = EVERYTHING["bpe"]
    other = replace(
        spec,
        model=replace(spec.model, dropout=None, scores=(-0.0, *spec.model.scores[1:-1], -2)),
        added_tokens=spec.added_tokens[::-1],
        template=replace(spec.template, trim_offsets=False),
        decoders=None,
        roles={},
        max_length=None,
        chat_templates={},
        stored={},
    )
    assert fingerprint(other) == fingerprint(spec)


def test_key_order_white_space_and_file_name_do_not_change_the_fingerprint(tmp_path):
    folder = zoo.path("bert-base-cased")
    content = json.loads((folder / "tokenizer.json").read_bytes())
    (tmp_path / "other.txt").write_text(json.dumps(content, sort_keys=True, indent=1))
    recorded = tokenry.load(folder).fingerprint
    assert tokenry.load(tmp_path / "other.txt", fingerprint=recorded).fingerprint == recorded
    with pytest.raises(TokenryError, match=recorded):
        tokenry.load("bytes", fingerprint=recorded)


def test_every_truncation_and_flipped_bit_is_noticed():
    spec = EVERYTHING["unigram"]
    data = native.write(spec)
    for end in range(len(native.MAGIC), len(data)):
        with pytest.raises(FormatError, match=r"a\.tokenry: the file is truncated"):
            native.read(data[:end], "a.tokenry")
    rng = random.Random(0)
    for at in range(len(data)):
        damaged = bytearray(data)
        damaged[at] ^= 1 << rng.randrange(8)
        try:
            assert native.read(bytes(damaged), "a.tokenry") == spec  # The gzip header's date.
        except FormatError as error:
            assert "a.tokenry" in str(error)


HUGE_TYPE = {"type": "Slot", "content": "A", "type_id": 2**70}


def spec_with(**model):
    return {"type": "Spec", "model": {"type": "BPE", "tokens": ["a"], **model}}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (packed(spec_with(), version=2), "format version 2"),
        (packed(spec_with()) + b"x", "other data follows"),
        (packed(b"[" * 100_000), "damaged"),
        (packed(b"{"), "damaged"),
        (packed({"type": "Spec"}), "lacks the field 'model'"),
        (packed(spec_with(type="Lowercase")), "spec.model cannot be 'Lowercase'"),
        (packed(spec_with(type="os.system")), "spec.model cannot be 'os.system'"),
        (packed(spec_with(colour=1)), "unknown field 'colour'"),
        (packed(spec_with(tokens=["a", 5])), r"spec.model.tokens\[1\] cannot be 5"),
        (packed(spec_with(unk_id=True)), "spec.model.unk_id cannot be true"),
        (packed(spec_with(merges=[["a", "a", "a"]])), r"merges\[0\] must have 2 items"),
        (
            packed(spec_with() | {"template": {"type": "Template", "single": [HUGE_TYPE]}}),
            r"single\[0\].type_id cannot be 1180591620717411303424",
        ),
        (packed(spec_with(merges=[["a", None]])), r"merges\[0\]\[1\] cannot be null"),
        (packed(spec_with(scores=[10**400])), "damaged"),
        (packed(spec_with() | {"padding_side": "up"}), "padding_side cannot be 'up'"),
        (
            packed(spec_with() | {"normalizers": [{"type": "Precompiled", "charsmap": "!"}]}),
            "charsmap is not base64",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(data, message):
    with pytest.raises(FormatError, match=rf"a\.tokenry.*{message}"):
        native.read(data, "a.tokenry")


def test_a_file_that_unpacks_past_the_limit_is_refused():
    with pytest.raises(FormatError, match="unpacks to over 33 MB"):
        native.read(packed(b" " * (40 << 20)), "a.tokenry")

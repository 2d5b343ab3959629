"""Edited models of many architectures load in transformers, and keep their logits."""

import json
import shutil
import sys
import warnings
from functools import cache

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import tokenry
from tests.editing.support import small
from tests.support import texts
from tests.support.command import tokenry as run
from tokenry.compat.transformers import from_pretrained
from tokenry.saving import conversion

# The tiny configs keep their classes' IDs for roles, which are not the tokenizer's.
pytestmark = pytest.mark.filterwarnings("ignore:.* differs from .* in")

TOKENS = 1003
PAD, BEGIN_IMAGE, IMAGE = range(1000, TOKENS)
LAYERS = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2}
LAYERS |= {"num_attention_heads": 2}
TEXT = LAYERS | {"vocab_size": TOKENS, "num_key_value_heads": 2, "head_dim": 8, "pad_token_id": PAD}
VISION = LAYERS | {"image_size": 8, "patch_size": 4}
GEMMA4 = TEXT | {"vocab_size_per_layer_input": TOKENS, "hidden_size_per_layer_input": 4}
GEMMA4 |= {"global_head_dim": 8}
SEQ2SEQ = {"vocab_size": TOKENS, "d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
SEQ2SEQ |= {"encoder_ffn_dim": 24, "decoder_ffn_dim": 24}
DEEPSEEK = TEXT | {"moe_intermediate_size": 8, "n_routed_experts": 8, "num_experts_per_tok": 2}
DEEPSEEK |= {"q_lora_rank": 8, "o_lora_rank": 8, "head_dim": 64, "num_key_value_heads": 1}

MODELS = {
    "untied": ("Qwen3ForCausalLM", TEXT),
    "spare rows": (
        "GPT2LMHeadModel",
        {"vocab_size": 1024, "n_embd": 16, "n_layer": 1, "n_head": 2},
    ),
    "experts as wide as the vocabulary": (
        "MixtralForCausalLM",
        TEXT | {"vocab_size": 1024, "intermediate_size": 1024, "num_local_experts": 2},
    ),
    "a renamed head": ("GPTNeoXForCausalLM", TEXT | {"intermediate_size": TOKENS}),
    "fewer rows than tokens": ("Gemma3ForCausalLM", TEXT | {"vocab_size": TOKENS - 1}),
    "embeddings for each layer": ("Gemma4ForCausalLM", GEMMA4),
    "experts for each token": ("DeepseekV4ForCausalLM", DEEPSEEK),
    "nested configs": (
        "Gemma3ForConditionalGeneration",
        {"text_config": TEXT, "vision_config": VISION, "mm_tokens_per_image": 4}
        | {"image_token_index": IMAGE, "boi_token_index": BEGIN_IMAGE},
    ),
    "more rows than its size": (
        "MllamaForCausalLM",
        TEXT | {"vocab_size": TOKENS - 1, "cross_attention_layers": [1]},
    ),
    "a shared matrix": (
        "T5ForConditionalGeneration",
        {"vocab_size": 1024, "d_model": 16, "d_ff": 24, "d_kv": 4, "num_layers": 1},
    ),
    "a bias along its second axis": ("BartForConditionalGeneration", SEQ2SEQ),
    "as many positions as tokens": (
        "RobertaForMaskedLM",
        LAYERS | {"vocab_size": TOKENS, "max_position_embeddings": TOKENS},
    ),
    "an untied bias": (
        "BertForMaskedLM",
        LAYERS | {"vocab_size": TOKENS, "tie_word_embeddings": False},
    ),
}


@pytest.fixture(autouse=True)
def few_probes(monkeypatch):
    """Each model saves the same few tokenizers, whose conversion other tests prove."""
    monkeypatch.setattr(conversion, "probes", lambda a, b: ["a zqax"])


@cache
def original():
    base = tokenry.prune(small("gpt2"), texts.sample("prose"), vocab_size=1000).tokenizer
    return tokenry.add_tokens(base, ["<pad>", "<begin_image>", "<image>"], special=True).tokenizer


@cache
def edit(name):
    if name == "add":
        return tokenry.add_tokens(original(), ["zqax", "zqbx"])
    if name == "extend":
        return tokenry.extend(original(), texts.sample("code")[:5], new_tokens=40)
    return tokenry.prune(original(), texts.sample("prose"), vocab_size=700)


def make(folder, name, shard_size="50GB", **more):
    kind, settings = MODELS[name]
    kind = getattr(transformers, kind)
    torch.manual_seed(0)
    model = kind(kind.config_class(**json.loads(json.dumps(settings | more))))
    for key, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            tensor.random_(0, 8)
        elif "bias" in key:
            tensor.normal_()
    model.save_pretrained(folder, max_shard_size=shard_size)
    original().save(folder)
    return folder


def change_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def opened(folder, name):
    kind = getattr(transformers, MODELS[name][0])
    model, problems = kind.from_pretrained(folder, output_loading_info=True)
    assert not problems["missing_keys"] and not problems["mismatched_keys"]
    return model.eval()


def logits(model, ids):
    ids = torch.tensor(ids)[None]
    more = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model(input_ids=ids, **more).logits[0]


def assert_fits(before, after, done):
    """The edited model gives the old logits for kept tokens, and takes and gives every token."""
    ids = np.flatnonzero(edit("prune").id_map >= 0)[300:690:30]
    old, new = logits(before, ids), logits(after, done.id_map[ids])
    kept = np.flatnonzero(done.id_map[: old.shape[1]] >= 0)
    torch.testing.assert_close(new[:, done.id_map[kept]], old[:, kept], rtol=0, atol=1e-5)
    assert new.shape[1] >= done.tokenizer.vocab_size
    assert logits(after, [0, *done.report.added]).isfinite().all()


@pytest.mark.parametrize("name", MODELS)
def test_each_edit_of_each_model(name, tmp_path):
    folder = make(tmp_path / "model", name, shard_size="40KB" if "bias" in name else "50GB")
    before = opened(folder, name)
    for each in ("add", "extend", "prune"):
        edit(each).save_model(folder, tmp_path / each)
        assert_fits(before, opened(tmp_path / each, name), edit(each))


def test_sizes_and_ids_that_only_the_class_states(tmp_path, monkeypatch):
    name = "nested configs"
    folder = make(tmp_path / "model", name)
    usual = transformers.Gemma3TextConfig.__init__

    def with_small_defaults(self, vocab_size=TOKENS, pad_token_id=PAD, **others):
        usual(self, vocab_size=vocab_size, pad_token_id=pad_token_id, **others)

    monkeypatch.setattr(transformers.Gemma3TextConfig, "__init__", with_small_defaults)
    for key in ("vocab_size", "pad_token_id"):
        change_config(folder, lambda config, key=key: config["text_config"].pop(key))
    (folder / "processor_config.json").write_text(json.dumps({"image_token_id": IMAGE}))
    edit("prune").save_model(folder, tmp_path / "out")
    after = opened(tmp_path / "out", name)
    assert_fits(opened(folder, name), after, edit("prune"))
    assert (after.config.text_config.pad_token_id, after.config.image_token_id) == (697, 699)
    assert json.loads((tmp_path / "out/processor_config.json").read_text())["image_token_id"] == 699


def test_a_new_token_goes_to_the_experts_of_its_last_part(tmp_path):
    folder = make(tmp_path / "model", "experts for each token")
    edit("add").save_model(folder, tmp_path / "out")
    tensors = load_file(tmp_path / "out/model.safetensors")
    table = next(tensor for key, tensor in tensors.items() if "tid2eid" in key)
    [new] = edit("add").tokenizer.encode("zqax")
    assert torch.equal(table[new], table[original().encode("zqax")[-1]])


def test_fp8_layers_are_copied_beside_the_embeddings(tmp_path):
    folder = make(tmp_path / "model", "untied")
    tensors = {key: t.bfloat16() for key, t in load_file(folder / "model.safetensors").items()}
    for key in [key for key in tensors if "_proj" in key]:
        tensors[key] = tensors[key].to(torch.float8_e4m3fn)
        tensors[f"{key}_scale_inv"] = torch.ones(1, 1)
    # A layer that predicts further tokens has copies, which transformers does not load.
    tensors["model.layers.2.shared_head.head.weight"] = tensors["lm_head.weight"].clone()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    quantization = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    change_config(folder, lambda config: config.update(quantization_config=quantization))
    edit("prune").save_model(folder, tmp_path / "out")
    kept = np.flatnonzero(edit("prune").id_map >= 0)
    for key, new in load_file(tmp_path / "out/model.safetensors").items():
        old = tensors[key][kept] if len(tensors[key]) == TOKENS else tensors[key]
        assert new.dtype == old.dtype and torch.equal(new.view(torch.uint8), old.view(torch.uint8))
    assert_fits(opened(folder, "untied"), opened(tmp_path / "out", "untied"), edit("prune"))


@pytest.mark.parametrize("name", ["embeddings for each layer", "experts for each token"])
def test_without_transformers_shapes_and_names_tell(name, tmp_path, monkeypatch):
    folder = make(tmp_path / "model", name)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "transformers", None)
        with pytest.warns(tokenry.TokenryWarning, match="transformers is not installed"):
            edit("prune").save_model(folder, tmp_path / "out")
    assert_fits(opened(folder, name), opened(tmp_path / "out", name), edit("prune"))


def test_a_codec_keeps_its_own_ids_and_a_range_moves(tmp_path):
    folder = make(tmp_path / "model", "untied")
    removed = int(np.flatnonzero(edit("prune").id_map < 0)[0])
    codec = {"vocab_size": 998, "eos_token_id": removed, "audio_token_id": IMAGE}
    more = {"codec": codec | {"vocab_offset": BEGIN_IMAGE}, "image_patch_id": IMAGE}
    change_config(folder, lambda config: config.update(more))
    edit("prune").save_model(folder, tmp_path / "out")
    config = json.loads((tmp_path / "out/config.json").read_text())
    assert config["codec"] == codec | {"audio_token_id": 699, "vocab_offset": 698}
    assert config["image_patch_id"] == 699


OWN_CODE = {"model_type": "of_its_own", "auto_map": {"AutoModel": "code.Model"}}
HEAD = "lm_head.weight"


@pytest.mark.parametrize(
    ("which", "settings", "tensors", "cause"),
    [
        ("add", {"image_token_id": TOKENS}, {}, "has no token, and the edit would give it"),
        ("add", {"vision": {"vocab_offset": IMAGE}}, {}, "no token for text can follow"),
        ("add", {"vocab_size": 1024}, {}, "where its config implies"),
        ("add", {"vocab_size": 1002, "additional_vocab_size": 1}, {}, "a table of their own"),
        ("add", {}, {HEAD: torch.zeros(TOKENS * 8, 1, dtype=torch.uint8)}, "quantized"),
        ("add", {}, {HEAD: torch.zeros(TOKENS, 16).to(torch.float8_e4m3fn)}, "quantized"),
        ("prune", OWN_CODE | {"ngram_vocab_size_ratio": 7}, {}, "hashes of token IDs"),
        ("prune", OWN_CODE, {"layers.0.order": torch.arange(TOKENS)}, "seems to hold token IDs"),
        ("prune", OWN_CODE, {"layers.0.gate": torch.zeros(TOKENS)}, "unclear whether"),
        ("prune", OWN_CODE, {HEAD: torch.zeros(TOKENS + 8, 16)}, "no setting says so"),
        ("prune", OWN_CODE | {"vocab_size": None}, {}, "states no vocab_size"),
    ],
)
def test_what_cannot_be_fitted_is_refused(which, settings, tensors, cause, tmp_path):
    folder = make(tmp_path / "model", "untied")
    change_config(folder, lambda config: config.update(settings))
    weights = folder / "model.safetensors"
    save_file({key: t.clone() for key, t in load_file(weights).items()} | tensors, weights)
    with pytest.raises(tokenry.TokenryError, match=cause):
        edit(which).save_model(folder, tmp_path / "out")
    assert [file.name for file in tmp_path.iterdir()] == ["model"]


def test_a_model_that_counts_positions_from_its_padding(tmp_path):
    name = "as many positions as tokens"
    folder = make(tmp_path / "model", name, pad_token_id=PAD)
    with pytest.raises(tokenry.TokenryError, match=r"counts positions.*from 1000 to 697"):
        edit("prune").save_model(folder, tmp_path / "out")
    tokenry.add_tokens(original(), roles={"pad": "<new>"}).save_model(folder, tmp_path / "out")
    assert opened(tmp_path / "out", name).config.pad_token_id == PAD


@pytest.mark.parametrize("can_ask", [True, False])
def test_a_class_that_would_rebuild_the_tokenizer_is_kept_off(tmp_path, monkeypatch, can_ask):
    folder, out = make(tmp_path / "model", "untied"), tmp_path / "out"
    transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**TEXT)).save_pretrained(folder)
    with monkeypatch.context() as patch, warnings.catch_warnings(action="ignore"):
        if not can_ask:
            patch.setitem(sys.modules, "transformers", None)
        edit("add").save_model(folder, out)
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    text = "A zqax, 12345 zqbx bzqax."
    ids = edit("add").tokenizer.encode(text)
    assert tokenry.load(out).encode(text) == from_pretrained(out).encode(text) == ids
    for trust in (None, False, True):
        theirs = transformers.AutoTokenizer.from_pretrained(out, trust_remote_code=trust)
        assert theirs.encode(text) == ids
        theirs.save_pretrained(again := shutil.copytree(out, tmp_path / f"again-{trust}"))
        assert transformers.AutoTokenizer.from_pretrained(again).encode(text) == ids


def test_the_map_of_ids_may_not_replace_a_shard(tmp_path):
    folder, out = make(tmp_path / "model", "untied", shard_size="40KB"), tmp_path / "out"
    shard = next(folder.glob("*.safetensors")).name
    result = run("add", "-t", folder, "--model", folder, "zq", "-o", out, "--id-map", out / shard)
    assert result.code == 2 and not out.exists()

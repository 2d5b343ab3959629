"""Models' own classes, `patch`, and the libraries that look inside a tokenizer."""

import copy
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tokenizers
import transformers
from tokenizers.decoders import DecodeStream

import tokenry
from tests.compat.shelf import load, pair
from tests.compat.support import same_result
from tests.formats.hf.test_translation import fairseq
from tests.support import zoo
from tokenry.compat.transformers import from_pretrained, patch, unpatch

pytestmark = pytest.mark.filterwarnings("error::tokenry.TokenryWarning")

BERT = "bert-base-uncased"
LINES = ["The plot of Zyzzyva's 日本 film was unbelievably bad", "I'd see it again!"]
CHAT = [{"role": "user", "content": "Name a colour."}, {"role": "assistant", "content": "Red."}]


def is_ours(tokenizer):
    return type(tokenizer.backend_tokenizer).__module__.startswith("tokenry")


def both(make):
    """What `make` gives with the patch, and then without."""
    patch()
    try:
        patch()
        ours = make()
    finally:
        unpatch()
    return ours, make()


@pytest.mark.parametrize("name", [BERT, "gpt2", "t5-small", "whisper-tiny", "xlm-roberta-base"])
def test_the_class_is_the_models(name):
    patched, theirs = both(lambda: transformers.AutoTokenizer.from_pretrained(zoo.path(name)))
    assert not is_ours(theirs)
    for ours in (patched, from_pretrained(zoo.path(name))):
        for each in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
            assert is_ours(each) and isinstance(each, type(theirs))
            assert type(each).__name__ == type(theirs).__name__
            same_result(lambda t: (dict(t(LINES[1])), len(t), t.all_special_ids), each, theirs)


def test_a_class_that_is_not_set_up_has_its_flags():
    for name in (BERT, "bert-base-cased"):
        same_result(lambda t: t.do_lower_case, *load(name))


def test_whispers_own_options_and_methods(tmp_path):
    def call(t):
        first = t.encode("Bonjour")
        t.set_prefix_tokens(language="german", predict_timestamps=True)
        stamped = t.decode([50364, 2425, 50414], decode_with_timestamps=True)
        return first, t.encode("Hallo"), stamped, t.get_decoder_prompt_ids(language="hindi")

    same_result(call, *load("whisper-tiny"))
    ours, theirs = load("whisper-tiny", language="french", task="translate")
    ours.save_pretrained(tmp_path)
    again = from_pretrained(tmp_path)
    assert is_ours(ours) and is_ours(again)
    assert call(ours) == call(theirs) == call(again)


def test_nllbs_own_methods(tmp_path):
    path = fairseq(tmp_path, "Nllb")
    patched, theirs = both(lambda: transformers.AutoTokenizer.from_pretrained(path))

    def call(t):
        batch = t.prepare_seq2seq_batch(["Hello"], "deu_Latn", ["wide"], "rus_Cyrl", max_length=20)
        return dict(batch), dict(t("a", text_target="b")), t.src_lang, t.encode("a")

    for ours in (patched, from_pretrained(path)):
        assert is_ours(ours) and isinstance(ours, transformers.NllbTokenizer)
        same_result(call, ours, theirs)


def test_a_class_that_wraps_decoding(tmp_path):
    tokens = ["<|startoftext|>", "<|endoftext|>", *"abc", "a</w>", "b</w>", "c</w>"]
    vocab = {token: id for id, token in enumerate(tokens)}
    theirs = transformers.CLIPTokenizer(vocab=vocab, merges=[])
    theirs.save_pretrained(tmp_path)
    ours = pickle.loads(pickle.dumps(from_pretrained(tmp_path)))
    assert is_ours(ours)
    same_result(lambda t: t.decode(t.encode("ab c"), skip_special_tokens=True), ours, theirs)


def test_a_class_with_boxes_stays_on_the_library():
    ours, theirs = both(lambda: transformers.LayoutLMv2Tokenizer.from_pretrained(zoo.path(BERT)))
    same_result(lambda t: dict(t(["Hi", "you"], boxes=[[1, 2, 3, 4]] * 2)), ours, theirs)


def test_a_programs_own_class_keeps_its_pipeline():
    class Lowering(transformers.GPT2Tokenizer):
        def __init__(self, **settings):
            super().__init__(**settings)
            self._tokenizer.normalizer = tokenizers.normalizers.Lowercase()

    ours, theirs = both(lambda: Lowering.from_pretrained(zoo.path("gpt2")))
    assert is_ours(ours) and ours.encode("HELLO") == theirs.encode("hello") == [31373]


def test_a_repositorys_own_class_is_saved_with_its_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    code = "from transformers import GPT2Tokenizer\nclass Own(GPT2Tokenizer): pass\n"
    (tmp_path / "own_tokenizer.py").write_text(code)
    from own_tokenizer import Own

    Own.register_for_auto_class()
    ours, _ = both(lambda: Own.from_pretrained(zoo.path("gpt2")))
    ours.save_pretrained(tmp_path / "saved")
    config = json.loads((tmp_path / "saved/tokenizer_config.json").read_text())
    assert is_ours(ours) and config["tokenizer_class"] == "Own"
    assert "own_tokenizer.Own" in config["auto_map"]["AutoTokenizer"]
    assert [file.read_text() for file in (tmp_path / "saved").glob("*.py")] == [code]


def test_a_pipeline_by_name():
    name = str(zoo.hub("distilbert/distilgpt2"))
    ours, theirs = both(lambda: transformers.pipeline("text-generation", name, device="cpu"))
    assert is_ours(ours.tokenizer)
    same_result(lambda run: run(LINES[1], do_sample=False, max_new_tokens=4), ours, theirs)


def test_whispers_pipeline():
    name = str(zoo.hub("openai/whisper-tiny"))
    ours, theirs = both(lambda: transformers.pipeline("automatic-speech-recognition", name))
    assert is_ours(ours.tokenizer)
    sound = np.sin(np.arange(16000, dtype=np.float32) / 9)
    options = {"max_new_tokens": 6, "num_beams": 1, "language": "en"}
    found, expected = (
        run(sound, return_timestamps=True, generate_kwargs=dict(options)) for run in (ours, theirs)
    )
    assert found == expected and found["text"]
    assert is_ours(both(lambda: transformers.AutoProcessor.from_pretrained(name))[0].tokenizer)


def test_sentence_transformers(tmp_path):
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    ours, theirs = both(lambda: SentenceTransformer(name, device="cpu"))
    assert is_ours(ours.tokenizer)
    ours.save(str(tmp_path), create_model_card=False)
    for each in (ours, SentenceTransformer(str(tmp_path), device="cpu")):
        assert np.array_equal(each.encode(LINES), theirs.encode(LINES))


@pytest.mark.parametrize("name", ["smollm2", "mistral-json"])
def test_grammar_engines_allow_the_same_tokens(name):
    import llguidance.hf
    import xgrammar

    def by_llguidance(t):
        tokens = llguidance.hf.from_tokenizer(t)
        matcher = llguidance.LLMatcher(tokens, llguidance.LLMatcher.grammar_from_regex(r"\d+ é"))
        first = matcher.compute_bitmask()
        assert any(first) and matcher.consume_tokens(tokens.tokenize_str("12"))
        return first, matcher.compute_bitmask()

    def by_xgrammar(t):
        info = xgrammar.TokenizerInfo.from_huggingface(t)
        return info.decoded_vocab, info.dump_metadata()

    same_result(by_llguidance, *pair(name))
    same_result(by_xgrammar, *pair(name))


def test_the_librarys_stream_takes_the_backend():
    for t in pair("smollm2"):
        stream = DecodeStream()
        parts = [stream.step(t._tokenizer, id) or "" for id in t.encode(LINES[0])]
        assert "".join(parts) == LINES[0]


@pytest.mark.parametrize("tensors", [None, "np", "pt"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_template_without_tags_has_a_mask(tensors, side):
    t = from_pretrained(zoo.path("smollm2"), padding_side=side, truncation_side="left")
    longer = [*CHAT, CHAT[0], {"role": "assistant", "content": "Blue."}]
    options = {"return_assistant_tokens_mask": True, "return_tensors": tensors}
    whole = np.ravel(t.apply_chat_template(longer, **options)["assistant_masks"])
    assert whole.tolist() == zoo.load("smollm2").chat(longer).assistant_mask
    options |= {"padding": True, "truncation": True, "max_length": len(whole) - 3}
    out = t.apply_chat_template([CHAT, longer], **options)
    rows = zip(out["input_ids"], out["assistant_masks"], strict=True)
    learned = [t.decode(np.asarray(ids)[np.asarray(mask) == 1]) for ids, mask in rows]
    assert learned == ["Red.<|im_end|>", "Red.<|im_end|>Blue.<|im_end|>"]


def test_an_empty_mask_is_reported():
    t, options = pair("smollm2")[0], {"return_assistant_tokens_mask": True}
    with pytest.raises(tokenry.InputError, match="no reply"):
        t.apply_chat_template(CHAT[:1], **options)
    with pytest.warns(tokenry.TokenryWarning, match="all zeros"):
        t.apply_chat_template(CHAT, truncation=True, max_length=5, **options)


def test_saving_keeps_stop_ids_and_a_models_settings(tmp_path):
    source = shutil.copytree(zoo.path("smollm2"), tmp_path / "source")
    settings = '{"eos_token_id": [2, 0], "temperature": 0.6}'
    (source / "generation_config.json").write_text(settings)
    ours = from_pretrained(source)
    ours.save_pretrained(tmp_path / "saved")
    assert set(tokenry.load(tmp_path / "saved").stop_ids) == {0, 2}
    config = json.loads((tmp_path / "saved/tokenizer_config.json").read_text())
    assert config["tokenizer_class"] == "PreTrainedTokenizerFast"
    assert not isinstance(config.get("extra_special_tokens"), list)  # transformers 4 fails on one.
    ours.save_pretrained(source)
    assert (source / "generation_config.json").read_text() == settings


@pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")
def test_saving_keeps_llama_3s_stop_ids(tmp_path):
    from_pretrained(zoo.load("llama3")).save_pretrained(tmp_path)
    assert set(tokenry.load(tmp_path).stop_ids) == set(zoo.load("llama3").stop_ids) > {128009}


def test_the_plug_in_costs_nothing_without_vllm():
    code = "import sys, tokenry.compat.vllm; assert not {'vllm', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

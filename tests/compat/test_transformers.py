"""The same calls on AutoTokenizer's result and on the drop-in."""

import copy
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
import transformers
from transformers import AddedToken

import tokenry
from tests.compat.shelf import load, pair
from tests.compat.support import plain, same, same_result
from tests.support import texts, zoo
from tokenry.compat.transformers import from_pretrained

BERT = "bert-base-uncased"
NAMES = [BERT, "roberta-base", "gpt2", "t5-small", "mistral-json", "smollm2", "modernbert"]
SENTENCE = "The quick, brown fox isn't unbelievably café; Zürich (near Basel) sleeps. Really?"
WORDS = SENTENCE.split()
CHAT = [
    {"role": "user", "content": "Say <|im_end|> twice"},
    {"role": "assistant", "content": "No, café."},
]


def run(call, name=BERT):
    return same(lambda t: eval(call, {"t": t, "np": np, "S": SENTENCE}), *pair(name))


@pytest.mark.parametrize("name", NAMES)
def test_attributes(name):
    ours, theirs = pair(name)
    assert isinstance(ours, transformers.PreTrainedTokenizerFast)
    roles = ["bos", "eos", "unk", "sep", "pad", "cls", "mask"]
    names = """vocab_size model_max_length model_input_names padding_side truncation_side is_fast
    name_or_path special_tokens_map all_special_tokens all_special_ids extra_special_tokens vocab
    added_tokens_decoder added_tokens_encoder chat_template clean_up_tokenization_spaces backend
    split_special_tokens max_len_single_sentence max_len_sentences_pair pad_token_type_id"""
    for attribute in [
        *names.split(),
        *(f"{role}_token{end}" for role in roles for end in ("", "_id")),
    ]:
        assert getattr(ours, attribute) == getattr(theirs, attribute), attribute
    assert len(ours) == len(theirs)
    assert repr(ours).partition("(")[2] == repr(theirs).partition("(")[2]


@pytest.mark.parametrize("name", NAMES)
def test_awkward_text_there_and_back(name):
    ours, theirs = pair(name)
    if name in ("smollm2", "t5-small"):  # Their classes would replace steps of the file.
        theirs = transformers.TokenizersBackend.from_pretrained(zoo.path(name))
    sample = [*texts.awkward(3, 60), f"a{ours.all_special_tokens[0]}b", ""]
    same_result(lambda t: t(sample), ours, theirs)
    rows = theirs(sample)["input_ids"]
    for skip in (False, True):
        same_result(lambda t: t.batch_decode(rows, skip_special_tokens=skip), ours, theirs)  # noqa: B023
    same_result(lambda t: t.convert_tokens_to_string(t.tokenize(SENTENCE)), ours, theirs)


def looked_up(out):
    found = [dict(out), list(out), out.n_sequences, out.is_fast, len(out.encodings)]
    for row, encoding in enumerate(out.encodings):
        found += [out.tokens(row), out.word_ids(row), out.sequence_ids(row), len(encoding)]
        found += [encoding.ids, encoding.offsets, encoding.attention_mask, encoding.n_sequences]
        found += [encoding.special_tokens_mask]
        for at in range(len(encoding) + 1):
            found += [out.token_to_chars(row, at), out.token_to_word(row, at)]
            for sequence in range(encoding.n_sequences):
                found += [out.char_to_token(row, at, sequence), out.char_to_word(row, at, sequence)]
                found += [
                    out.word_to_tokens(row, at, sequence),
                    encoding.word_to_chars(at, sequence),
                ]
    return list(map(plain, found))


def random_call(chance, *, windows_of_pairs):
    split, pairs, size = chance.random() < 0.25, chance.random() < 0.4, chance.randrange(4)

    def text():
        words = chance.choices(WORDS, k=chance.randrange(1, 9))
        return words if split else " ".join(words)

    columns = [[text() for _ in range(size)] if size else text() for _ in range(1 + pairs)]
    if pairs and size and chance.random() < 0.3:
        columns = [list(zip(*columns, strict=True))]
    options = {"is_split_into_words": split, "add_special_tokens": chance.random() < 0.8}
    choices = {
        "padding": [True, "longest", "max_length"],
        "truncation": [True, "longest_first", "only_first", "only_second", False],
        "padding_side": ["left", "right"],
        "pad_to_multiple_of": [4, 5],
        "return_tensors": ["np", "pt"],
        "return_token_type_ids": [windows_of_pairs, False],
        "return_attention_mask": [True, False],
        "return_overflowing_tokens": [True],
        "return_special_tokens_mask": [True],
        "return_offsets_mapping": [True],
        "return_length": [True],
        "split_special_tokens": [True],
        "stride": [0],
    }
    options |= {key: chance.choice(of) for key, of in choices.items() if chance.random() < 0.3}
    if options.get("truncation") or options.get("padding") == "max_length":
        options["max_length"] = chance.choice([12, 16, 20])
    return columns, options


@pytest.mark.parametrize("name", NAMES[:5])
def test_random_calls(name):
    chance, errors = random.Random(name), 0
    for _ in range(250):
        columns, options = random_call(chance, windows_of_pairs=name in (BERT, "gpt2"))
        try:
            errors += bool(same(lambda t: looked_up(t(*columns, **options)), *pair(name)))  # noqa: B023
        except Exception as error:
            error.add_note(f"{columns} {options}")
            raise
    assert 5 < errors < 80


@pytest.mark.parametrize(
    "call",
    [
        't("")',
        't("a", "")',
        't(("a", "b", "c"))',
        "t([[]], is_split_into_words=True)",
        "t([], is_split_into_words=True)",
        't("a [SEP] b", split_special_tokens=True)',
        "t(S, max_length=5)",
        "t(S * 60, truncation=True)",
        't(S, padding="max_length")',
        't("a", text_target=[S, "b"], max_target_length=4, truncation=True)',
        't("a", S, truncation=True, max_length=12, stride=2, return_overflowing_tokens=True)',
        '[e.ids for e in t([S, "a", S], truncation=True, max_length=8, stride=2)[2].overflowing]',
        "[len(e.overflowing) for e in t(S, max_length=8, return_overflowing_tokens=True)[:]]",
        "[t(S, S).token_to_sequence(at) for at in range(60)]",
        't(["a", S])[-1].type_ids',
        "t(S).input_ids",
        't.encode(S, "b", max_length=9, truncation=True, return_tensors="np")',
        't.encode(["a", "b"])',
        't.tokenize(S), t.tokenize("a", "b", add_special_tokens=True), t.tokenize("")',
        't.tokenize(["unbelievably", "so"], is_split_into_words=True)',
        "t.decode(5), t.decode([]), t.decode([[5], [101, 5]]), t.decode(np.array([101, 2000]))",
        "t.decode([2000, 10**6, 2001])",
        't.decode(t("a , b isn\'t"), clean_up_tokenization_spaces=True)',
        "t.convert_ids_to_tokens([101, 2000, 10**6], skip_special_tokens=True)",
        't.convert_tokens_to_ids(["a", "no such", "[CLS]"]), t.convert_tokens_to_ids("##s")',
        't.convert_tokens_to_string(["no such token", "##s", "."])',
        "t.get_special_tokens_mask([101, 5, 102], already_has_special_tokens=True)",
        't.pad([t("a"), t(S)], return_tensors="np", pad_to_multiple_of=8)',
        't.backend_tokenizer.normalizer.normalize_str("É"), t.decoder.decode(["a", "##b"])',
        't.backend_tokenizer.pre_tokenizer.pre_tokenize_str("a, b")',
    ],
)
def test_the_same_results(call):
    assert run(call) is None


@pytest.mark.parametrize(
    "call",
    [
        "t()",
        "t(5)",
        't(b"a")',
        "t([None])",
        't(["a", None])',
        't("a", 5)',
        't(np.array(["a"]))',
        't([["a", "b", "c"]])',
        't(["a"], "b")',
        't(["a"], ["b", "c"])',
        't("a", is_split_into_words=True)',
        't("a", padding="most")',
        't("a", return_tensors="tf")',
        't(["a", S], return_tensors="pt")',
        "t(S, max_length=6, padding=True, truncation=True, pad_to_multiple_of=4)",
        't(S, truncation="only_second", max_length=4)',
        't("a")[1]',
        "t.decode([-100])",
        't.decode(["a"])',
        "t.convert_ids_to_tokens(-1)",
        "t.convert_tokens_to_ids([5])",
        "t.add_tokens([5])",
        't.add_special_tokens({"odd_token": "a"})',
        't.apply_chat_template([{"role": "user", "content": "a"}])',
        "t.no_such_thing",
    ],
)
def test_the_same_errors(call):
    assert run(call)


def test_a_long_text_is_reported(monkeypatch):
    said, ours = [], from_pretrained(zoo.path(BERT))
    monkeypatch.setattr(transformers.tokenization_utils_base.logger, "warning", said.append)
    ours(["a", "a " * 600], max_length=512, truncation=True)
    assert not said
    ours(["a", "a " * 600])
    assert "602 > 512" in said[0]


MARKED = (
    "{% for m in messages %}<|im_start|>{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}<|im_end|>{% endfor %}"
)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tokenize": False, "add_generation_prompt": True},
        {"return_dict": False, "continue_final_message": True},
        {"return_tensors": "pt", "padding": "max_length", "max_length": 16, "truncation": True},
        {"sanitize_control_tokens": True},
        {"sanitize_control_tokens": True, "truncation": True, "max_length": 40, "padding": True},
        {"chat_template": MARKED, "return_assistant_tokens_mask": True},
    ],
    ids=lambda options: " ".join(options),
)
def test_chat(options):
    for chats in (CHAT, [CHAT, CHAT[1:]]):
        same_result(lambda t: t.apply_chat_template(chats, **options), *pair("smollm2"))  # noqa: B023


def test_parsing_a_response_from_ids():
    schema = {"start_anchor": "<|im_start|>", "fields": {"content": {"close": "<|im_end|>"}}}

    def call(t):
        return t.parse_response(t.encode("Hi 日本<|im_end|>"), schema, prefix="")

    same_result(call, *pair("smollm2"))
    assert call(pair("smollm2")[0])["content"] == "Hi 日本"


@pytest.mark.parametrize("name", [BERT, "gpt2", "mistral-json"])
def test_added_tokens_are_used_saved_and_pickled(name, tmp_path):
    ours, theirs = load(name)
    before = copy.deepcopy(ours)
    text = "hello Foo foo <sku>, x<tag> y wordy word [P] <e>"

    def add(t):
        return [
            t.add_tokens(["Foo", "Foo", "", "hello", AddedToken("word", single_word=True)]),
            t.add_tokens("Foo"),
            t.add_tokens(["<sku>", AddedToken("<tag>", rstrip=True)], special_tokens=True),
            t.add_special_tokens({"pad_token": "[P]", "extra_special_tokens": ["<e>"]}),
        ]

    def state(t):
        out = t([text, "a"], padding=True, return_offsets_mapping=True)
        decoded = [
            t.decode(out["input_ids"][0], skip_special_tokens=skip) for skip in (False, True)
        ]
        names = t.added_tokens_decoder, t.special_tokens_map, t.extra_special_tokens
        return dict(out), decoded, names, len(t), t.vocab_size, t.padding_side, t.model_max_length

    same_result(add, ours, theirs)
    files = ours.save_pretrained(tmp_path)
    assert [file.rpartition("/")[2] for file in files] == [
        "tokenizer_config.json",
        "tokenizer.json",
    ]
    shutil.copy(zoo.path("gpt2") / "config.json", tmp_path)  # A model's type must not matter.
    reloaded = from_pretrained(tmp_path), transformers.AutoTokenizer.from_pretrained(tmp_path)
    for each in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours), *reloaded):
        same_result(state, each, theirs)
    assert before.encode(text) == pair(name)[1].encode(text)


def test_a_pickled_batch_keeps_its_look_ups_and_not_the_tokenizer():
    ours, theirs = (
        t([SENTENCE, "a"], padding=True, truncation=True, max_length=9) for t in pair(BERT)
    )
    data = pickle.dumps(ours)
    assert len(data) < 5000
    assert pickle.loads(pickle.dumps(pair(BERT)[0]("a b", max_length=3, stride=5))).word_ids()
    for out in (pickle.loads(data), copy.deepcopy(ours)):
        assert out.word_ids(0) == theirs.word_ids(0)
        assert out.char_to_token(0, 5) == theirs.char_to_token(0, 5)
        assert out[0].overflowing[0].tokens == theirs[0].overflowing[0].tokens


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("roberta-base", {"add_prefix_space": True}),
        ("roberta-base", {"trim_offsets": False, "model_max_length": 7, "truncation_side": "left"}),
        ("gpt2", {"add_bos_token": True, "pad_token": "<pad>", "use_fast": True}),
        (BERT, {"do_lower_case": False, "add_prefix_space": True, "add_eos_token": True}),
        (BERT, {"strip_accents": False, "split_special_tokens": True, "padding_side": "left"}),
        ("mistral-json", {"add_bos_token": True, "add_eos_token": True, "pad_token": "</s>"}),
        ("mistral-json", {"add_prefix_space": False, "pad_token": "</s>"}),
        ("mistral-json", {"legacy": True, "pad_token": "</s>"}),
    ],
)
def test_options_of_loading(name, options):
    def call(t):
        out = t([SENTENCE, "a</s>b [SEP]"], padding=True, truncation=True)
        words = t(WORDS, is_split_into_words=True)
        return dict(out), out[0].offsets, dict(words), words.word_ids(), t.decode(out["input_ids"])

    same_result(call, *load(name, **options))


def test_assigned_parts_take_effect():
    def call(t):
        t.add_eos_token = True
        first = t.encode("A b")
        t.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
        t._tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            single="X $A X", special_tokens=[("X", 55)]
        )
        return first, t.encode("A b"), t.num_special_tokens_to_add()

    same_result(call, *load("gpt2"))
    with pytest.raises(AttributeError, match="Options go to each call"):
        pair("gpt2")[0].backend_tokenizer.enable_truncation(5)


def test_training_a_new_vocabulary():
    def call(t):
        trained = t.train_new_from_iterator(["low lower lowest"] * 3, 262, show_progress=False)
        assert isinstance(trained, type(t))
        return trained.tokenize("lowest slower"), len(trained), trained.eos_token_id

    same_result(call, *pair("gpt2"))


def test_threads_do_not_see_each_others_options():
    ours, _ = pair(BERT)
    calls = [
        {"truncation": True, "max_length": 5 + n, "split_special_tokens": n % 2} for n in range(4)
    ]
    calls += [{}, {"padding": "max_length", "max_length": 99}]
    text = ["[SEP] " + SENTENCE] * 200  # Long enough to release the interpreter's lock.
    alone = [ours(text, **options)["input_ids"] for options in calls]
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda options: ours(text, **options)["input_ids"], calls * 30)
        assert list(found) == alone * 30


def test_an_unknown_piece_is_spelled_as_its_id_is():
    ours, theirs = pair("t5-small")
    assert ours.encode("naïve") == theirs.encode("naïve")
    assert ours.tokenize("naïve") == [t.replace("ï", "<unk>") for t in theirs.tokenize("naïve")]


def test_the_file_decides_where_the_class_would_not():
    ours, theirs = pair("smollm2")
    assert ours.encode("qty:   7") == [97, 866, 42, 333, 39] != theirs.encode("qty:   7")


def test_other_origins(tmp_path):
    assert from_pretrained("openai-community/gpt2").encode("Hello world") == [15496, 995]
    assert from_pretrained(zoo.ROOT, subfolder="gpt2").eos_token_id == 50256
    assert from_pretrained("cl100k_base")("hello<|endoftext|>")["input_ids"] == [15339, 100257]
    wrapped = from_pretrained(tokenry.load(zoo.path(BERT)))
    same_result(lambda t: t([SENTENCE, "a"], padding=True, truncation=True), wrapped, pair(BERT)[1])
    for name in ("vocab.txt", "config.json", "tokenizer_config.json"):
        shutil.copy(zoo.path(BERT) / name, tmp_path)
    same_result(lambda t: (dict(t(SENTENCE)), len(t)), from_pretrained(tmp_path), pair(BERT)[1])
    file = zoo.path("mistral-v1") / "tokenizer.model"
    assert from_pretrained(file).encode(SENTENCE) == tokenry.load(file).encode(SENTENCE)
    with pytest.raises(OSError, match="no file or folder"):
        from_pretrained(tmp_path / "absent")


def test_a_folder_with_only_a_sentencepiece_file(tmp_path):
    shutil.copytree(zoo.path("t5-small"), tmp_path / "old")
    (tmp_path / "old/tokenizer.json").unlink()

    def call(t):
        t.add_tokens(["<sku>"])
        out = t([SENTENCE, "a <extra_id_0> b <sku>"], padding=True)
        return dict(out), t.decode(out["input_ids"][0]), len(t), t.all_special_ids

    ours, theirs = from_pretrained(tmp_path / "old"), copy.deepcopy(pair("t5-small")[1])
    same_result(call, ours, theirs)
    with pytest.warns(tokenry.TokenryWarning):  # tokenizer.json cannot hold every quirk.
        ours.save_pretrained(tmp_path / "new")
    same_result(call, transformers.AutoTokenizer.from_pretrained(tmp_path / "new"), theirs)


def test_without_transformers_the_error_names_the_extra():
    code = "import sys; sys.modules['transformers'] = None\n"
    code += "from tokenry.compat.transformers import from_pretrained; from_pretrained('bytes')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "[transformers]" in done.stderr.splitlines()[-1]

"""Decoding as other libraries use it: grammar engines, and transformers' `generate`."""

from dataclasses import replace

import llguidance
import llguidance.hf
import pytest
import torch
import xgrammar
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

import tokenry
from tests.support import zoo
from tokenry import spec as s
from tokenry.base.errors import InputError, InputTypeError

SCHEMA = '{"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}'
REPLY = '{"name": "Zoë 😀 中文"}'


@pytest.mark.parametrize(
    "name", ["gpt2", "bert-base-cased", "t5-small", "mistral-v7", "mistral-json", "cl100k_base"]
)
def test_the_vocabulary_has_each_tokens_bytes(name):
    tok = zoo.load(name)
    ids = range(tok.vocab_size)
    each = [b"" if tok.id_to_token(id) is None else tok.token_bytes(id) for id in ids]
    assert tok.vocab_bytes(skip_special_tokens=False) == each
    control = {*tok.spec.special_ids, tok.unk_id}
    assert tok.vocab_bytes() == [b"" if id in control else each[id] for id in ids]


def test_the_vocabulary_passes_through_decoders_that_have_no_table():
    spec = s.Spec(model=s.WordLevel(tokens=("a|", None, "b")), decoders=(s.CTCDecoder(),))
    assert tokenry.Tokenizer(spec).vocab_bytes() == [b"a ", b"", b"b"]
    fused = replace(spec, decoders=(s.Fuse(), s.Replace(s.Pattern("|", "literal"), "!")))
    assert tokenry.Tokenizer(fused).vocab_bytes() == [b"a!", b"", b"b"]


def reply_ids(tok):
    """The reply's IDs in the middle of a text, where no space is put in front."""
    opening = tok.encode("\n", add_special_tokens=False)
    return tok.encode("\n" + REPLY, add_special_tokens=False)[len(opening) :]


@pytest.mark.parametrize("name", ["smollm2", "mistral-json"])
def test_xgrammar_allows_what_it_does_with_the_original(name):
    tok = zoo.load(name)
    infos = [
        xgrammar.TokenizerInfo(tok.vocab_bytes(), stop_token_ids=[tok.eos_id]),
        xgrammar.TokenizerInfo.from_huggingface(AutoTokenizer.from_pretrained(zoo.path(name))),
    ]
    grammars = [
        xgrammar.GrammarCompiler(info, max_threads=1).compile_json_schema(SCHEMA) for info in infos
    ]
    matchers = list(map(xgrammar.GrammarMatcher, grammars))
    for id in [*reply_ids(tok), tok.eos_id]:
        masks = xgrammar.allocate_token_bitmask(2, tok.vocab_size)
        for row, matcher in enumerate(matchers):
            matcher.fill_next_token_bitmask(masks, row)
            assert matcher.accept_token(id)
        ours, theirs = (allowed(row.numpy().tobytes()) for row in masks)
        # With the original, it takes control tokens for text that a string may hold.
        assert ours == theirs - (tok.spec.special_ids - {id})
    assert matchers[0].is_terminated()


def allowed(bits):
    return {at * 8 + bit for at, byte in enumerate(bits) for bit in range(8) if byte >> bit & 1}


class ForGuidance:
    def __init__(self, tok):
        self.tokens, self.eos_token_id, self.bos_token_id = tok.vocab_bytes(), tok.eos_id, None
        self._tok, self._opening = tok, len(tok.encode("\n"))

    def __call__(self, text):
        return self._tok.encode(b"\n" + text)[self._opening :]


@pytest.mark.parametrize("name", ["smollm2", "mistral-json"])
def test_llguidance_allows_what_it_does_with_the_original(name):
    tok = zoo.load(name)
    tokenizers = [
        llguidance.LLTokenizer(llguidance.TokenizerWrapper(ForGuidance(tok))),
        llguidance.hf.from_tokenizer(AutoTokenizer.from_pretrained(zoo.path(name))),
    ]
    grammar = llguidance.LLMatcher.grammar_from_json_schema(SCHEMA)
    ours, theirs = (llguidance.LLMatcher(each, grammar) for each in tokenizers)
    for id in [*reply_ids(tok), tok.eos_id]:
        assert allowed(ours.compute_bitmask()) == allowed(theirs.compute_bitmask())
        assert ours.consume_token(id) and theirs.consume_token(id)
    assert ours.is_stopped() and not ours.is_error()


def test_a_stream_is_generates_streamer():
    tok, pieces = zoo.load("gpt2"), []
    model = AutoModelForCausalLM.from_pretrained(zoo.hub("distilbert/distilgpt2"))
    prompt = torch.tensor([tok.encode("One, two, three, one, two,")])
    options = {"max_new_tokens": 8, "do_sample": False}
    whole = model.generate(prompt, streamer=tok.stream(on_text=pieces.append), **options)
    reply = tok.decode(whole[0, prompt.shape[1] :])
    assert "".join(pieces) == reply
    assert len(pieces) > 4

    # Looking up the prompt makes it put several IDs at once.
    pieces.clear()
    stream = tok.stream(on_text=pieces.append)
    model.generate(prompt, streamer=stream, prompt_lookup_num_tokens=3, **options)
    assert "".join(pieces) == reply

    pieces.clear()
    stream = tok.stream(stop=",", on_text=pieces.append)
    criteria = [lambda ids, scores, **_: stream.stopped]
    short = model.generate(prompt, streamer=stream, stopping_criteria=criteria, **options)
    assert ("".join(pieces), stream.stop_reason) == (reply.partition(",")[0], ",")
    assert short.shape[1] < whole.shape[1]
    with pytest.raises(InputError, match="Start another"):
        model.generate(prompt, streamer=stream, **options)


def test_a_streamer_survives_a_padded_output_layer():
    torch.manual_seed(0)
    tok, pieces = zoo.load("bytes"), []
    config = GPT2Config(vocab_size=512, n_embd=8, n_layer=1, n_head=1, eos_token_id=None)
    model, prompt = GPT2LMHeadModel(config).eval(), torch.tensor([[72]])
    options = {"max_new_tokens": 40, "do_sample": True, "top_k": 0}
    stream = tok.stream(skip_unknown_ids=True, on_text=pieces.append)
    ids = model.generate(prompt, streamer=stream, **options)[0, 1:].tolist()
    assert max(ids) >= tok.vocab_size
    assert "".join(pieces) == tok.decode([id for id in ids if id < tok.vocab_size])
    with pytest.raises(InputError, match="not in the vocabulary"):
        model.generate(prompt, streamer=tok.stream(on_text=pieces.append), **options)


def test_unknown_ids_are_skipped_wherever_they_stand():
    tok = zoo.load("cl100k_base")
    gap, past = 100256, tok.vocab_size
    first, *later = tok.encode("😀")
    stream = tok.stream([gap], stop_ids=[past + 1], skip_unknown_ids=True)
    assert stream.push([first, gap, past, *later]) == "😀"
    with pytest.raises(InputError, match="-100"):
        stream.push(-100)
    assert (stream.push(past + 1), stream.stop_reason) == ("", past + 1)


def test_the_prompt_that_is_put_decides_the_first_space():
    tok, pieces = zoo.load("mistral-v1"), []
    stream = tok.stream(on_text=pieces.append)
    *prompt, last = tok.encode("Hello world")
    stream.put(torch.tensor([prompt]))
    stream.put(torch.tensor([last]))
    stream.end()
    assert pieces == [" world"]


def test_a_streamer_refuses_to_lose_text():
    tok = zoo.load("bytes")
    with pytest.raises(InputError, match="on_text"):
        tok.stream().put(torch.tensor([[1]]))
    with pytest.raises(InputError, match="2 rows"):
        tok.stream(on_text=print).put(torch.tensor([[1], [2]]))
    with pytest.raises(InputTypeError, match="function"):
        tok.stream(on_text=[])

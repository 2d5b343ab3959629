"""Pipelines, collators, Trainer, datasets and LangChain give the same with either tokenizer."""

import sys

import datasets
import pytest
import torch
import transformers
from langchain_text_splitters import RecursiveCharacterTextSplitter, TokenTextSplitter

from tests.compat.shelf import pair
from tests.compat.support import same_result
from tests.support import texts, zoo
from tokenry.compat import tiktoken
from tokenry.compat.transformers import from_pretrained

BERT = "bert-base-uncased"
LINES = [
    "Angela Merkel met Wolfgang Schäuble in Thessaloniki, and the talks went wonderfully.",
    "Dull.",
    "The plot of Zyzzyva's 日本 film was unbelievably bad",
    "I'd see it again!",
]


def through_pipeline(task, repo, use):
    folder = zoo.hub(repo)
    theirs = transformers.pipeline(task, str(folder), device="cpu")
    ours = transformers.pipeline(
        task, theirs.model, tokenizer=from_pretrained(folder), device="cpu"
    )
    assert type(ours.tokenizer).__module__.startswith("tokenry")
    same_result(use, ours, theirs)
    return use(ours)


def test_text_generation():
    def use(generate):
        generate.tokenizer.pad_token, generate.tokenizer.padding_side = "<|endoftext|>", "left"
        options = {"do_sample": False, "max_new_tokens": 4}
        stop = {"stop_strings": [" of"], "tokenizer": generate.tokenizer}
        return generate(LINES[1:3], batch_size=2, **options), generate("The end", **options, **stop)

    batch, [stopped] = through_pipeline("text-generation", "distilbert/distilgpt2", use)
    assert batch[0][0]["generated_text"].startswith("Dull.")
    assert stopped["generated_text"] == "The end of"


def test_token_classification():
    def use(tag):
        tag.tokenizer.model_max_length = 16
        return [
            tag(LINES[0], aggregation_strategy="simple", stride=4),
            tag(LINES[2], aggregation_strategy="first"),
            tag(LINES[0].split()[:5], is_split_into_words=True),
        ]

    entities = through_pipeline("token-classification", "dslim/bert-base-NER", use)[0]
    assert (entities[0]["word"], entities[0]["entity_group"]) == ("Angela Merkel", "PER")


def test_text_classification():
    def use(classify):
        return classify(LINES, batch_size=4), classify({"text": LINES[1], "text_pair": LINES[3]})

    repo = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    labels = [found["label"] for found in through_pipeline("text-classification", repo, use)[0]]
    assert labels[:3] == ["POSITIVE", "NEGATIVE", "NEGATIVE"]


@pytest.mark.parametrize(
    ("collator", "options"),
    [
        ("WithPadding", {"pad_to_multiple_of": 8}),
        ("ForLanguageModeling", {"mlm_probability": 0.5}),
        ("ForLanguageModeling", {"mlm": False}),
        (
            "ForLanguageModeling",
            {"whole_word_mask": True, "mask_replace_prob": 1, "random_replace_prob": 0},
        ),
        ("ForSeq2Seq", {}),
        ("ForTokenClassification", {}),
    ],
)
def test_collators(collator, options):
    def collate(tokenizer):
        whole = "whole_word_mask" in options
        rows = [
            tokenizer(line, return_offsets_mapping=whole) for line in LINES[: 1 if whole else 4]
        ]
        for row in rows if collator in ("ForSeq2Seq", "ForTokenClassification") else ():
            row["labels"] = [-100 if word is None else word for word in row.word_ids()]
        torch.manual_seed(0)
        return getattr(transformers, f"DataCollator{collator}")(tokenizer, **options)(rows)

    same_result(collate, *pair(BERT))


def test_trainer_steps(tmp_path):
    def train(tokenizer):
        transformers.set_seed(0)
        config = transformers.AutoConfig.from_pretrained(zoo.path(BERT))
        config.update({"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2})
        folder = tmp_path / type(tokenizer).__name__
        trainer = transformers.Trainer(
            transformers.AutoModelForSequenceClassification.from_config(config),
            transformers.TrainingArguments(
                folder, max_steps=3, per_device_train_batch_size=2, logging_steps=1, use_cpu=True
            ),
            # Ragged rows, which need the padding collator that only a real tokenizer gets.
            train_dataset=[{**tokenizer(line), "label": n % 2} for n, line in enumerate(LINES)],
            processing_class=tokenizer,
        )
        trainer.train()
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        assert len(set(losses)) == 3
        return losses, transformers.AutoTokenizer.from_pretrained(folder / "checkpoint-3")(LINES)

    same_result(train, *pair(BERT))


def tokenize(rows, tokenizer):
    return tokenizer(rows["text"], truncation=True, max_length=12, return_offsets_mapping=True)


def test_datasets_map_in_two_processes():
    data = datasets.Dataset.from_dict({"text": LINES * 3})

    def mapped(tokenizer):
        return data.map(tokenize, batched=True, num_proc=2, fn_kwargs={"tokenizer": tokenizer})[:]

    same_result(mapped, *pair(BERT))


def test_the_fingerprint_for_datasets_follows_edits_and_not_use():
    tokenizer, fingerprint = from_pretrained(zoo.path(BERT)), datasets.fingerprint.Hasher.hash
    fresh = fingerprint(tokenizer)
    tokenizer.decode(tokenizer(LINES, padding=True, truncation=True)["input_ids"])
    assert len(tokenizer) == 30522
    assert fingerprint(tokenizer) == fresh == fingerprint(from_pretrained(zoo.path(BERT)))
    tokenizer.add_tokens(["zyzzyva"])
    assert fingerprint(tokenizer) != fresh


def test_langchains_splitters(monkeypatch):
    text, sizes = "\n\n".join(texts.sample("prose"))[:4000], {"chunk_size": 50, "chunk_overlap": 5}

    def split(tokenizer):
        splitter = RecursiveCharacterTextSplitter.from_huggingface_tokenizer(tokenizer, **sizes)
        return splitter.split_text(text)

    same_result(split, *pair(BERT))
    expected = TokenTextSplitter(encoding_name="cl100k_base", **sizes).split_text(text)
    monkeypatch.setitem(sys.modules, "tiktoken", tiktoken)
    splitter = TokenTextSplitter(encoding_name="cl100k_base", **sizes)
    assert isinstance(splitter._tokenizer, tiktoken.Encoding)
    assert splitter.split_text(text) == expected
    assert len(expected) > 10

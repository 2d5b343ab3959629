"""Our rows in real trainers and models."""

import random

import pytest
import torch
from transformers import AutoTokenizer, DataCollatorWithFlattening, LlamaConfig, LlamaForCausalLM

import tokenry
from tests.chat.support import reply, smollm2, system, user
from tests.support import zoo


def conversations(count):
    rng = random.Random(0)
    return [
        [system("Rule"), *[user("why " * rng.randrange(1, 9)), reply("Because" * n)] * (1 + n % 2)]
        for n in range(1, count + 1)
    ]


def model(**options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(
        vocab_size=smollm2().vocab_size,
        num_hidden_layers=2,
        initializer_range=0.5,
        **sizes,
        **options,
    )
    return LlamaForCausalLM(config)


def test_trl_learns_only_the_replies(tmp_path):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    tok, seen, net = smollm2(), [], model()
    chats = [chat for each in conversations(6) for chat in tok.examples(each)]

    class Watched(SFTTrainer):
        def compute_loss(self, model, inputs, *others, **named):
            seen.extend(tok.decode(row[row != -100].tolist()) for row in inputs["labels"])
            return super().compute_loss(model, inputs, *others, **named)

    before = net.lm_head.weight.detach().clone()
    settings = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no"}
    Watched(
        net,
        args=SFTConfig(str(tmp_path), max_steps=3, per_device_train_batch_size=2, **settings),
        train_dataset=Dataset.from_list([{"input_ids": c.ids, "labels": c.labels} for c in chats]),
        processing_class=AutoTokenizer.from_pretrained(zoo.path("smollm2")),
    ).train()
    assert sorted(seen) == sorted(("Because" * n + "<|im_end|>") * (1 + n % 2) for n in range(1, 7))
    assert not torch.equal(net.lm_head.weight, before)


def losses(net, batch):
    """The loss on each token that has a label, in order."""
    with torch.no_grad():
        logits = net(**batch).logits[:, :-1]
    labels = batch["labels"][:, 1:]
    return torch.nn.functional.cross_entropy(
        logits[labels != -100], labels[labels != -100], reduction="none"
    )


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_each_example_of_a_packed_row_has_the_loss_that_it_has_alone(tmp_path, attention):
    tok, net = smollm2(), model(attn_implementation=attention).eval()
    shards = tokenry.pack(tok, conversations(7), tmp_path, layout="chat", row_length=128)
    order = [shards.source(document).conversation for document in range(len(shards))]
    chats = [chat for number in order for chat in tok.examples(conversations(7)[number])]
    collator = tokenry.ChatCollator(tok, return_tensors="pt")
    alone = torch.cat([losses(net, collator([chat])) for chat in chats])
    windows = list(shards.windows())
    assert 1 < len(windows) < len(chats)
    packed = collator(windows)
    torch.testing.assert_close(losses(net, packed), alone, atol=1e-4, rtol=1e-4)
    joined = tokenry.ChatCollator(tok, return_tensors="pt", padding_free=True)(chats)
    torch.testing.assert_close(losses(net, joined), alone, atol=1e-4, rtol=1e-4)
    # The check can fail: without the boundaries, examples see one another.
    blind = losses(net, {key: packed[key] for key in ("input_ids", "labels")})
    assert (blind - alone).abs().max() > 0.1
    lengths = [n for window in windows for n in window["seq_lengths"].tolist() if n]
    assert packed["cu_seq_lens_q"].diff().tolist() == lengths


def test_a_batch_without_padding_is_that_of_transformers():
    chats = [chat for each in conversations(4) for chat in smollm2().examples(each)]
    rows = [{"input_ids": chat.ids, "labels": chat.labels} for chat in chats]
    expected = DataCollatorWithFlattening(return_flash_attn_kwargs=True)(rows)
    batch = tokenry.ChatCollator(smollm2(), return_tensors="pt", padding_free=True)(rows)
    assert batch.keys() - expected.keys() == {"use_cache"}
    for key, value in expected.items():
        torch.testing.assert_close(batch[key], value)
    padded = tokenry.ChatCollator(smollm2(), padding_free=True, pad_to_multiple_of=1000)(rows)
    assert padded["cu_seq_lens_q"].tolist() == [*expected["cu_seq_lens_q"].tolist(), 1000]

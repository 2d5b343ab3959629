"""`chat_batch` and the collator."""

import pickle
import warnings

import numpy as np
import pytest

from tests.chat.support import CHATML, bytewise, reply, smollm2, user
from tokenry import ChatCollator, InputError, InputTypeError, TokenryError, TokenryWarning

SHORT = [user("Q"), reply("No.")]
LONG = [user("Why not?"), reply("Because it is."), *SHORT]


def lists(batch):
    return {key: array.tolist() for key, array in batch.items()}


@pytest.mark.parametrize("side", ["left", "right"])
def test_rows_are_padded_and_an_end_that_doubles_as_padding_is_learned(side):
    tok = smollm2()
    batch = tok.chat_batch([SHORT, LONG], padding_side=side, pad_to_multiple_of=8)
    assert list(batch) == ["input_ids", "attention_mask", "labels"]
    width = batch["input_ids"].shape[1]
    assert width % 8 == 0
    for row, chat in enumerate(map(tok.chat, [SHORT, LONG])):
        labels = [i if m else -100 for i, m in zip(chat.ids, chat.assistant_mask, strict=True)]
        assert tok.pad_id in labels
        for key, real, fill in zip(
            batch, (chat.ids, [1] * len(chat), labels), (tok.pad_id, 0, -100), strict=True
        ):
            padding = [fill] * (width - len(chat))
            assert batch[key][row].tolist() == (
                padding + real if side == "left" else real + padding
            )


def test_rows_with_nothing_to_learn_are_reported():
    with pytest.warns(TokenryWarning, match=r"1 of 3 rows \(row 1\)") as caught:
        batch = smollm2().chat_batch([SHORT, SHORT[:1], LONG])
    assert caught[0].filename == __file__
    assert batch.unlearned == pickle.loads(pickle.dumps(batch)).unlearned == (1,)
    assert set(batch["labels"][1]) == {-100}


def test_prompts_draw_no_warning_and_need_no_mask():
    with warnings.catch_warnings(action="error"):
        assert smollm2().chat_batch([SHORT[:1]], add_generation_prompt=True).unlearned == (0,)
        batch = smollm2().chat_batch([SHORT], template="{{ messages[0].content }}", labels=False)
    assert lists(batch) == {"input_ids": [smollm2().encode("Q")], "attention_mask": [[1]]}


def test_dropped_messages_are_reported_by_row():
    budget = len(smollm2().chat(SHORT))
    batch = smollm2().chat_batch([SHORT, LONG], max_tokens=budget)
    assert batch.dropped == ((), (0, 1))
    assert batch["input_ids"].shape == (2, budget)


def test_errors_name_the_conversation():
    with pytest.raises(InputError, match=r"Conversation 1: Message 0 has no .role."):
        smollm2().chat_batch([SHORT, [{}]])
    with pytest.raises(InputError, match=r"Conversation 0: .* leaves out .* of message 1"):
        smollm2().chat_batch([SHORT], template="{{ messages[0].content }}")
    with pytest.raises(InputTypeError, match=r"Conversation 0: .*list of messages"):
        smollm2().chat_batch(SHORT)


def test_a_tokenizer_with_no_padding_token():
    with pytest.raises(InputError, match="pad_token="):
        bytewise().chat_batch([SHORT], template=CHATML)
    batch = bytewise().chat_batch([SHORT, LONG], template=CHATML, pad_token="<E>")
    assert batch["input_ids"][0, -1] == bytewise().eos_id


def test_no_conversations():
    assert smollm2().chat_batch([])["labels"].shape == (0, 0)


def test_the_collator_pickles_small_and_takes_every_kind_of_row():
    tok = smollm2()
    pickled = pickle.dumps(ChatCollator(tok))
    assert len(pickled) < 1000
    collator, expected = pickle.loads(pickled), tok.chat_batch([SHORT, LONG])
    chats = [tok.chat(SHORT), tok.chat(LONG)]
    for rows in (
        chats,
        pickle.loads(pickle.dumps(chats)),
        [{"input_ids": c.ids, "assistant_mask": c.assistant_mask} for c in chats],
        [
            {"input_ids": np.array(c.ids), "assistant_masks": np.bool_(c.assistant_mask)}
            for c in chats
        ],
        [{key: array[row] for key, array in expected.items()} for row in range(2)],
    ):
        assert lists(collator(rows)) == lists(expected)


def test_the_collator_in_a_loaders_worker():
    import torch

    tok = smollm2()
    collator = ChatCollator(tok, return_tensors="pt")
    rows = [tok.chat(SHORT), tok.chat(LONG)]
    [batch] = torch.utils.data.DataLoader(rows, batch_size=2, collate_fn=collator, num_workers=1)
    assert batch["labels"].dtype == torch.int64
    assert lists(batch) == lists(tok.chat_batch([SHORT, LONG]))


def test_the_collator_reports_a_row_whose_reply_was_cut_off():
    rows = [{"input_ids": [5, 6], "assistant_mask": mask} for mask in ([0, 1], [0, 0], [1, 0])]
    with pytest.warns(TokenryWarning, match=r"row 1, 2\)"):
        assert ChatCollator(smollm2())(rows).unlearned == (1, 2)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"input_ids": [1, 2]}, "remove_unused_columns"),
        ([1, 2], "of type list"),
        ({"input_ids": [1, 2], "assistant_mask": [1]}, "2 input_ids but 1"),
        ({"input_ids": [1, 2], "assistant_mask": [0, 2]}, "0 or 1"),
        ({"input_ids": [1, 2], "labels": [2, -100]}, "its own ID"),
        ({"input_ids": [1, -100], "assistant_mask": [0, 1]}, "negative"),
        ({"input_ids": [[1], [2, 3]], "assistant_mask": [0, 1]}, "flat list"),
        ({"input_ids": [1.5, 2], "assistant_mask": [0, 1]}, "whole numbers"),
    ],
)
def test_a_bad_row_is_named(row, words):
    with pytest.raises(TokenryError, match=f"(?i)row 1.*{words}"):
        ChatCollator(smollm2())([smollm2().chat(SHORT), row])

"""Encodes a block of conversations into examples, in this process or in one of a pool.

Templates run in Python, where threads gain nothing, so every core needs a process. They are started
only once a corpus has proved long enough to repay that. loky starts them without running the
user's script again, which `multiprocessing` would do.
"""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError, InputTypeError
from tokenry.chat.request import Request
from tokenry.chat.result import Chat
from tokenry.corpus import Conversation
from tokenry.decoding.loss import Loss, LossMeter
from tokenry.engine import engine_of
from tokenry.shards.options import PackOptions
from tokenry.tokenizer import Tokenizer

_BLOCKS_ALONE = 2  # So many blocks are encoded here before any process is started.
_IDLE_SECONDS = 30  # A worker ends after this long without work, as when its job was killed.


class Examples(NamedTuple):
    """The examples of some rows, end to end."""

    ids: NDArray[Any]
    mask: NDArray[np.bool_]
    lengths: list[list[int]]  # Of each row's examples. A bad row has none.
    loss: NDArray[np.int64]  # A line for each field of a Loss, and a column for each row.
    reasons: dict[int, str]  # Why each bad row is bad, by its place.


def examples_of(tok: Tokenizer, options: PackOptions, rows: Sequence[object]) -> Examples:
    """The examples of those rows that are conversations."""
    chat, end = options.chat, [] if options.end_id is None else [options.end_id]
    assert chat is not None
    room = options.row_length and options.row_length - len(end)
    request = Request(
        engine_of(tok),
        options.template,
        variables=chat.variables,
        max_tokens=room if chat.drop_old_turns else None,
        special=options.special,
        allow_loss=chat.allow_loss,
        learn=chat.learn,
        now=datetime.fromisoformat(chat.date) if chat.date else None,
    )
    chats: list[Chat] = []
    lengths, reasons = [list[int]() for _ in rows], {}
    for at, row in enumerate(rows):
        if isinstance(row, Conversation):
            try:
                found = request.examples(row)
                _check_length(max(map(len, found)) + len(end), options.row_length)
            except (InputError, InputTypeError) as error:
                reasons[at] = str(error)
            else:
                chats += found
                lengths[at] = [len(each) + len(end) for each in found]
    ids = np.concatenate([np.empty(0, np.uint32), *(each._ids for each in chats)])
    mask = np.concatenate([np.empty(0, np.bool_), *(each._learned() for each in chats)])
    bounds = np.cumsum([0, *map(len, chats)])
    lost = engine_of(tok).companion(LossMeter).measure([each.text for each in chats], ids, bounds)
    loss = np.zeros((len(Loss._fields), len(rows)), np.int64)
    owners = np.repeat(np.arange(len(rows)), list(map(len, lengths)))
    for line, counts in zip(loss, lost, strict=True):
        np.add.at(line, owners, counts)
    if end:
        ids, mask = np.insert(ids, bounds[1:], end[0]), np.insert(mask, bounds[1:], False)
    return Examples(ids.astype(options.dtype), mask, lengths, loss, reasons)


def _check_length(length: int, row_length: int | None) -> None:
    if row_length is not None and length > row_length:
        raise InputError(
            f"an example has {length:,} tokens, and a row only {row_length:,}. Raise --row-length "
            "(row_length=), or shorten its history with --drop-old-turns (drop_old_turns=True)."
        )


@contextmanager
def workers(work: Callable[..., Any], count: int) -> Iterator[Callable[..., Future[Any]]]:
    """A function that starts `work` on its arguments, in up to `count` processes."""
    # A daemon, such as a worker of PyTorch's loader, may start no processes.
    is_alone = count == 1 or multiprocessing.current_process().daemon
    with ExitStack() as stack:
        here, started = stack.enter_context(ThreadPoolExecutor(1)), 0
        pool: Any = None

        def start(*arguments: Any) -> Future[Any]:
            nonlocal pool, started
            started += 1
            if is_alone or started <= _BLOCKS_ALONE:
                return here.submit(work, *arguments)
            if pool is None:
                from loky import ProcessPoolExecutor

                pool = ProcessPoolExecutor(
                    count, timeout=_IDLE_SECONDS, initializer=_keep, initargs=(work,)
                )
                stack.callback(pool.shutdown, kill_workers=True)
            future: Future[Any] = pool.submit(_do, *arguments)
            return future

        yield start


_kept: list[Callable[..., Any]] = []  # In a worker, the work, which is sent only once.


def _keep(work: Callable[..., Any]) -> None:
    _kept.append(work)


def _do(*arguments: Any) -> Any:
    return _kept[0](*arguments)

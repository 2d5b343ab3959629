"""`check`: runs every lint for which there is input.

Lints run in the order in which their findings are reported: errors, then warnings, then notes.
"""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from tokenry.analysis.checking.findings import SEVERITIES, Check, Finding
from tokenry.analysis.checking.registry import LINTS
from tokenry.analysis.checking.subject import Prompt, Subject
from tokenry.analysis.checking.weights import read_embeddings
from tokenry.analysis.tokenized import Tokenized, naming_errors
from tokenry.base.checks import names_in, whole_number
from tokenry.base.errors import InputError, InputTypeError
from tokenry.chat.request import Learn, Request
from tokenry.corpus import CorpusSource, reader_of
from tokenry.corpus.readers.columns import Conversations
from tokenry.decoding.ids import Ids
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer


def check(
    tokenizer: Tokenizer,
    corpus: CorpusSource | None = None,
    *,
    weights: str | os.PathLike[str] | None = None,
    prompt: str | Ids | None = None,
    against: Tokenizer | None = None,
    template: str | None = None,
    variables: Mapping[str, Any] | None = None,
    learn: Learn = "all",
    allow_loss: bool = False,
    row_length: int | None = None,
    ignore: Iterable[str] = (),
) -> Check:
    """Look for faults in a tokenizer, and in how it meets a corpus, a model, a prompt or another.

    `weights` names the model's safetensors: a file, a folder or a hub ID. A `prompt` is a row of
    IDs, or a text, which is encoded as servers do: with special tokens parsed and inserted.
    `template` is a chat template's name or source, and `ignore` has the codes of lints to skip.
    Conversations in the corpus are audited as `pack` would take them, with the same options.

    >>> from tokenry.analysis import check
    >>> [finding.code for finding in check(tokenry.load("openai-community/gpt2")).findings]
    ['no-pad-token']
    """
    request = Request(
        engine_of(tokenizer),
        template,
        variables=variables or {},
        learn=learn,
        allow_loss=allow_loss,
    )
    if isinstance(prompt, str):
        prompt = tokenizer.encode(prompt, special="parse")
    prompts = {} if prompt is None else {"The prompt": prompt}
    return run(tokenizer, corpus, weights, prompts, against, request, row_length, ignore)


def reads_conversations(request: Request) -> Conversations:
    """How a corpus is read. With a template, a conversation wins over a text beside it."""
    return "first" if request.has_template else True


def run(
    tok: Tokenizer,
    corpus: CorpusSource | None,
    weights: str | os.PathLike[str] | None,
    prompts: Mapping[str, Ids],
    against: Tokenizer | None,
    request: Request,
    row_length: int | None,
    ignore: Iterable[str],
) -> Check:
    """`check`, for any number of prompts, each under the name that its findings call it."""
    ignored = _known_codes(ignore)
    if not isinstance(against, Tokenizer | None):
        raise InputTypeError(
            f"against must be a Tokenizer, not {type(against).__name__}. Get one from tokenry.load."
        )
    subject = Subject(
        tok,
        request,
        tok.max_length if row_length is None else whole_number("row_length", row_length, least=1),
        corpus=None
        if corpus is None
        else reader_of(corpus, conversations=reads_conversations(request)),
        prompts=[_prompt(tok, name, ids) for name, ids in prompts.items()],
        weights=None if weights is None else read_embeddings(weights),
        against=against,
    )
    due = [
        lint
        for lint in LINTS.values()
        if lint.code not in ignored
        and (lint.needs is None or getattr(subject, lint.needs) not in (None, []))
    ]
    # Within a severity, what the caller asked about comes first.
    due.sort(key=lambda lint: (SEVERITIES.index(lint.severity), lint.needs is None))
    findings = [
        Finding(
            lint.code,
            lint.severity,
            found.message,
            found.example,
            found.remedy,
            dict(found.details),
        )
        for lint in due
        for found in lint.find(subject)
    ]
    return Check(subject.engine.name, tuple(findings), tuple(lint.code for lint in due))


def _prompt(tok: Tokenizer, name: str, ids: Ids) -> Prompt:
    with naming_errors(name):
        return Prompt(name, Tokenized.of(tok, ids))


def _known_codes(codes: Iterable[str]) -> set[str]:
    """The codes to ignore, in lower case. One that no lint has is an error."""
    wanted = {code.strip().lower() for code in names_in("A lint", codes)}
    for code in sorted(wanted - LINTS.keys()):
        close = get_close_matches(code, LINTS, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"The codes are {', '.join(LINTS)}."
        raise InputError(f"There is no lint {code!r} to ignore. {advice}")
    return wanted

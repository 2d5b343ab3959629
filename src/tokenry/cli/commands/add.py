"""`tokenry add` gathers tokens, roles and templates from arguments and files, for `add_tokens`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from tokenry.base.errors import InputError
from tokenry.cli.edits import HeldOut, Results, sample_of
from tokenry.cli.options import Reading, Tokenizers, read_text
from tokenry.cli.values import pairs

SECTION = "Make"
EXAMPLES = [
    "tokenry add -t openai-community/gpt2 statin Málaga -o gpt2-med --held-out notes.txt",
    "tokenry add -t openai-community/gpt2 --from terms.csv --column term -o gpt2-med",
    "tokenry add -t my-model --model my-model --special '<sku>' --role 'pad=<pad>' -o my-model-2",
    "tokenry add -t google-bert/bert-base-uncased --rename '[unused0]=[SKU]' -o bert-sku",
]


def command(
    tokenizers: Tokenizers,
    results: Results,
    reading: Reading,
    tokens: Annotated[
        list[str] | None, Argument(metavar="[TOKEN]...", help="The words or tokens to add.")
    ] = None,
    lists: Annotated[
        list[str] | None,
        Option("--from", metavar="FILE", help="More of them: one a line, or a table's column."),
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help='The column of --from, if not "text".')
    ] = None,
    special: Annotated[bool, Option("--special", help="Add special tokens, not words.")] = False,
    anywhere: Annotated[
        bool, Option("--anywhere", help="Words also match inside longer words.")
    ] = False,
    role: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=TOKEN",
            help="Give a token the role bos, eos, pad, unk, cls, sep or mask. A new one is added.",
        ),
    ] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a special or unused token.")
    ] = None,
    template: Annotated[
        str | None, Option(metavar="TEXT", help="What goes around a text, as in '<s> $A </s>'.")
    ] = None,
    pair_template: Annotated[
        str | None, Option(metavar="TEXT", help="The same for a pair, as in '$A </s> $B:1'.")
    ] = None,
    chat_template: Annotated[
        Path | None, Option(metavar="FILE", help="A Jinja file with the chat template.")
    ] = None,
    held_out: HeldOut = None,
) -> None:
    """Add words or special tokens, and set roles and templates.

    A word matches only as a whole word, with or without a space before it. Old IDs stay.
    """
    from tokenry.editing.adding import add_tokens

    if not any([tokens, lists, role, rename, template, pair_template, chat_template]):
        raise BadParameter("name something to add or change.", param_hint="TOKEN")
    roles, names = (
        _mapping(role, "--role", "pad=<pad>"),
        _mapping(rename, "--rename", "<old>=<new>"),
    )
    tok = tokenizers.one()
    results.check(tok)
    sample = sample_of(reading, held_out)
    listing = replace(reading, field=column, lines=True)
    rows = listing.corpus_of(lists, field_option="--column") if lists else ()
    listed = [token for row in rows if (token := row.text.strip())]
    if lists and not listed:
        raise InputError(f"There are no tokens in {', '.join(lists)}. List one a line.")
    # Line ends become "\n", as Jinja reads them.
    jinja = (
        read_text(chat_template, reading.encoding).replace("\r\n", "\n") if chat_template else None
    )
    edit = add_tokens(
        tok,
        [*(tokens or ()), *listed],
        special=special,
        whole_words=not anywhere,
        roles={name.lower(): token or None for name, token in roles.items()},
        rename=names,
        template=template,
        pair_template=pair_template,
        chat_template=jinja,
    )
    results.finish(edit, sample)


def _mapping(entries: list[str] | None, option: str, example: str) -> dict[str, str]:
    """The KEY=VALUE entries as a dict. A value may be empty, which takes a role away."""
    found: dict[str, str] = {}
    for key, value in pairs(entries, option, example, accepts=lambda value: True):
        if found.setdefault(key, value) != value:
            raise BadParameter(f"{key!r} is given twice. Keep one.", param_hint=option)
    return found

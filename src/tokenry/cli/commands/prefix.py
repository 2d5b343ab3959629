import sys
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tokenry.base.errors import InputError
from tokenry.cli import output
from tokenry.cli.conversations import Chats
from tokenry.cli.given_ids import read_ids
from tokenry.cli.options import Inputs, Json, Specials, Tokenizers
from tokenry.cli.paragraphs import print_paragraph
from tokenry.corpus import Document

if TYPE_CHECKING:
    from tokenry.analysis.prefixes.prefix import Prefix
    from tokenry.tokenizer import Tokenizer

SECTION = "Judge"
EXAMPLES = [
    "tokenry prefix -t gpt-4o --block-size 128 --min-tokens 1024 first.txt second.txt",
    "tokenry prefix -t HuggingFaceTB/SmolLM2-135M-Instruct request-1.json request-2.json",
    "tokenry prefix -t gpt-4o --text 'Answer: ' --text 'Answer: yes'",
]


def command(
    tokenizers: Tokenizers,
    inputs: Inputs,
    specials: Specials,
    chats: Chats,
    ids: Annotated[
        list[str] | None,
        Option(metavar="IDS", help="A prompt's IDs, or a file with one prompt's on each line."),
    ] = None,
    block_size: Annotated[
        int, Option(min=1, metavar="N", help="The cache keeps whole blocks of N tokens.")
    ] = 16,
    min_tokens: Annotated[
        int, Option(min=0, metavar="N", help="The cache keeps no prefix below N tokens.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Find why a prompt cache missed: where two prompts part, and what stays cached.

    Give two texts, conversations or rows of IDs, the earlier first. They may be two rows of a file.
    """
    from tokenry.analysis.prefixes.prefix import prefix

    tok = tokenizers.one()
    prompts: list[tuple[str, Any]] = []
    for given in ids or ():
        prompts += read_ids(given, inputs.encoding).items()
    if inputs.paths or inputs.texts or not ids:
        documents = islice(inputs.corpus(conversations=True, whole_rows=True, keep_empty=True), 3)
        prompts += ((document.where, _prompt(document)) for document in documents)
    if len(prompts) != 2:
        amount = ("none", "one")[len(prompts)] if len(prompts) < 2 else "more"
        raise InputError(
            f"prefix compares two prompts, and was given {amount}. Name two files, or one with two "
            "rows, or use --text or --ids twice."
        )
    found = prefix(
        tok,
        *(prompt for _, prompt in prompts),
        block_size=block_size,
        min_tokens=min_tokens,
        template=chats._template,
        add_generation_prompt=chats.generation_prompt,
        **specials.keywords,
    )
    if as_json:
        output.print_json(asdict(found))
    else:
        _print(tok, found, min_tokens)


def _prompt(document: Document) -> Any:
    if (conversation := document.conversation) is None:
        return document.text
    row = document.row or {}
    body = row["body"] if isinstance(row.get("body"), dict) else row
    return {**conversation._asdict(), "chat_template_kwargs": body.get("chat_template_kwargs")}


def _print(tok: "Tokenizer", found: "Prefix", min_tokens: int) -> None:
    from tokenry.analysis.wording import counted, named

    def share(count: int) -> str:
        return f"{count / found.b.tokens:.0%}" if found.b.tokens else "0%"

    def say(label: str, text: str) -> None:
        print_paragraph(text, f"{label:<11}", indent=0)

    say("Tokens", f"{found.a.tokens:,} in the first prompt, {found.b.tokens:,} in the second")
    say("Shared", f"{found.shared:,} ({share(found.shared)} of the second)")
    blocks = f"in blocks of {found.block_size:,}"
    if not found.cacheable and found.shared >= found.block_size:
        blocks = f"as the cache keeps nothing below {min_tokens:,}"
    say("Cacheable", f"{found.cacheable:,} ({share(found.cacheable)}), {blocks}")
    print()
    say("Cause", f"{found.cause}{f', in {found.where}' if found.where else ''}\n{found.message}")
    if found.cause not in ("same", "extends"):
        print()
        for label, side in (("First", found.a), ("Second", found.b)):
            before, after = (_escaped(text) for text in (side.before, side.after))
            opening = "..." * (side.character > len(side.before)) + "'"
            marked = output.styled(after, "1;33", sys.stdout)
            print(f"{output.styled(f'{label:<11}', '2', sys.stdout)}{opening}{before}{marked}'")
        caret = " " * output.width(opening + before)
        print(f"{'':<11}{caret}^ line {found.b.line:,}")
        one, other = (named(tok, side.id or 0) for side in (found.a, found.b))
        say(
            "Token",
            f"Number {found.shared + 1:,} is {one} in the first, and {other} in the second.",
        )
        if found.same_after:
            say("Lost", f"{counted(found.same_after, 'token')} after it are the same again.")
        say("Remedy", found.remedy)
    if found.shared_tomorrow is not None:
        print()
        say(
            "Date",
            "The chat template writes the date. Prompts from different days share only "
            f"{counted(found.shared_tomorrow, 'token')}. Give the template a fixed date, or take "
            "the date out of it.",
        )


def _escaped(text: str) -> str:
    """With all that cannot be seen spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

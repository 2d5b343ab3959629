"""What add, extend and prune share: the held-out text, the files to write, and the summary."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from tokenry.base import files
from tokenry.cli import output
from tokenry.cli.options import Force, Inputs, Json, Output, Reading
from tokenry.corpus import Reader
from tokenry.formats.folder import SIDE_FILES, companion
from tokenry.saving import Format

if TYPE_CHECKING:
    from tokenry.editing.effect import Effect
    from tokenry.editing.result import Edit
    from tokenry.tokenizer import Tokenizer

_SHOWN = 8

HeldOut = Annotated[
    list[str] | None,
    Option("--held-out", metavar="FILE", help="Text to measure the effect on; it may repeat."),
]


@dataclass(frozen=True)
class Sample:
    """The text on which an edit is measured, and what to call it."""

    corpus: Reader
    label: str = "held-out text"


def sample_of(reading: Reading, paths: list[str] | None) -> Sample | None:
    return Sample(reading.corpus_of(paths, parts=True)) if paths else None


@contextmanager
def learning(inputs: Inputs, held_out: list[str] | None) -> Iterator[tuple[Reader, list[Sample]]]:
    """The text to learn from, and a list that holds the Sample once that text is read."""
    from tokenry.editing.effect import Trial

    sample = sample_of(inputs, held_out)
    samples = [sample] if sample else []
    with inputs.read(parts=True) as corpus:
        if sample:
            yield corpus, samples
            return
        split = Trial(corpus)
        yield Reader(split), samples
    label = "held-out text" if split.held else "the corpus itself (too short to hold any out)"
    samples.append(Sample(Reader(iter(split.held or split.opening)), label))


@dataclass(frozen=True, kw_only=True)
class Results:
    """Where an edit goes."""

    path: Output
    format: Annotated[
        Format | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="hf, tiktoken, sentencepiece or tokenry. By default the endings .tiktoken, .model "
            "and .tokenry decide, and any other name is an hf folder.",
        ),
    ] = None
    model: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="A transformers model: write a fitted copy of it too."),
    ] = None
    id_map: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each old ID's new ID, and the IDs to mask, as JSON."),
    ] = None
    force: Force = False
    as_json: Json = False

    def check(self, tok: "Tokenizer", *, needs: Format | None = None) -> None:
        """Refuses now what would otherwise be refused after the work."""
        from tokenry.editing.models.folder import ModelFolder
        from tokenry.saving.conversion import _format

        format = _format(self.path, self.format)
        if needs not in (None, format) or (needs and self.model):
            raise BadParameter(
                f"only the {needs} format can hold this edit, and the model needs no change. "
                f"Name a file that ends in .{needs}, and leave out --model.",
                param_hint="-o",
            )
        if self.model and format != "hf":
            raise BadParameter("with --model it must name a folder.", param_hint="-o")
        if self.model:
            ModelFolder(self.model, tok).check_target(self.path, force=self.force)
        file = self.path / "tokenizer.json" if format == "hf" else self.path
        taken = [file, self.path, Path(companion(str(self.path)))]
        taken += [self.path / name for name in (*SIDE_FILES, "model.safetensors")]
        if self.id_map and self.id_map.resolve() in map(Path.resolve, taken):
            raise BadParameter("the tokenizer goes there. Name another.", param_hint="--id-map")
        files.check_outputs(filter(None, [file, self.id_map]), force=self.force)

    def finish(self, edit: "Edit", sample: Sample | None) -> None:
        effect = sample and edit.effect(sample.corpus)
        for note in edit.report.notes:
            output.warn(note)
        if self.model:
            edit.save_model(self.model, self.path, force=self.force)
        else:
            edit.tokenizer.save(self.path, self.format, force=self.force)
        if self.id_map:
            ids = {"version": 1, "id_map": edit.id_map.tolist()}
            text = json.dumps(ids | {"masked_ids": edit.masked_ids.tolist()}) + "\n"
            files.write_file(self.id_map, text.encode(), force=self.force)
        if self.as_json:
            measured = None
            if sample and effect:
                measured = asdict(effect) | {"changed_share": effect.changed_share}
                measured["text"] = sample.label
            report = {"output": str(self.path), **asdict(edit.report), "effect": measured}
            output.print_json(report | {"masked_ids": edit.masked_ids, "training": _training(edit)})
            return
        _print_changes(edit)
        if sample and effect:
            _print_effect(effect, sample.label)
        else:
            output.note("To see the effect on your text, name it with --held-out FILE.")
        for path in filter(None, [self.path, self.id_map]):
            print("Wrote", output.printable(str(path)))
        if self.model and (advice := _training(edit)):
            print(advice)


def _training(edit: "Edit") -> str | None:
    """Why the model must be trained after this edit, if it must."""
    if edit.report.removed:
        cause = "it has never seen the removed tokens' text spelled with the rest"
    elif edit.report.added:
        cause = "the new tokens' embeddings are only averages of old ones"
    else:
        return None
    return f"The model must be trained before use: {cause}."


def _print_changes(edit: "Edit") -> None:
    report, tok = edit.report, edit.tokenizer

    def some(ids: list[int]) -> str:
        texts = (tok.token_bytes(id).decode(errors="backslashreplace") for id in ids[:_SHOWN])
        shown = ", ".join(f'{id} "{text}"' for id, text in zip(ids, texts, strict=False))
        return output.printable(shown) + (", ..." if len(ids) > _SHOWN else "")

    print(f"Vocabulary: {report.size_before:,} -> {report.size_after:,}")
    if report.added:
        print(f"Added {len(report.added):,}: {some(list(report.added))}")
    if report.removed:
        print(f"Removed {len(report.removed):,}; the rest are renumbered in their old order.")
    if ids := [residue.id for residue in report.residues]:
        share = len(ids) / report.size_before
        print(f"Residues: {len(ids):,} ({share:.1%} of the vocabulary): {some(ids)}")


def _print_effect(effect: "Effect", label: str) -> None:
    change = effect.tokens_after / effect.tokens_before - 1 if effect.tokens_before else 0
    print(f"On {effect.characters:,} characters of {label}:")
    print(f"  Tokens: {effect.tokens_before:,} -> {effect.tokens_after:,} ({change:+.1%})")
    print(f"  Text whose tokens changed: {effect.changed_share:.1%}")

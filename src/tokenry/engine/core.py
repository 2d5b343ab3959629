"""The Engine: a compiled tokenizer, with the policy around each call into the kernel."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel, formats
from tokenry.base import guard
from tokenry.base.errors import FormatError, InputError, InputTypeError, TokenryError
from tokenry.compile import Plan, Switches
from tokenry.engine import invalid, store
from tokenry.formats.source import Source

# A stored plan needs neither the Spec nor the compiler, which are slow to import.
if TYPE_CHECKING:
    from tokenry.spec import AddedToken, Spec, Template

Special = Literal["text", "parse", "error"]
Unit = Literal["char", "byte"]
Spans = Sequence[tuple[int, int]]

MODES = {"text": 0, "parse": 1, "error": 2}
_UNITS = {None: 0, "byte": 1, "char": 2}
_WORD_CACHE_BYTES = 112 << 20
_GROWTH = "its normalizers make text over 100 times as long, which is the limit"
_ALL_ON = Switches()


class Rows(NamedTuple):
    """The tokens of several texts, end to end. Row `i` is `bounds[i]:bounds[i + 1]`."""

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    offsets: NDArray[np.int32] | None  # (n, 2); (0, 0) for a token that the template inserted.
    words: NDArray[np.int32] | None  # Each token's word within its row; -1 if it was inserted.


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    """Names the tokenizer in errors. The collector is paused: loading makes many objects, and no
    garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    except _kernel.Failure as failure:
        kind, detail, _ = failure.args
        causes = {"regex": f"a pattern is invalid: {detail}", "growth": _GROWTH}
        cause = causes.get(kind, f"its {detail} is damaged")
        raise FormatError(f"{name}: {cause}.") from None
    except UnicodeEncodeError as error:
        raise FormatError(f"{name}: {error.object[:60]!r} has a lone surrogate.") from None
    finally:
        if collecting:
            gc.enable()


class Engine:
    """Immutable, and safe to share between threads."""

    def __init__(self, name: str, plan: Plan, origin: Source | Spec, switches: Switches) -> None:
        self.name, self.plan = name, plan
        self._origin, self._switches = origin, switches
        # The files that it was loaded, trained or edited from, which saving it must not replace.
        self.inputs = origin.paths if isinstance(origin, Source) else guard.inputs()
        self.report_inputs()
        meta = plan.meta
        simd = os.environ.get("TOKENRY_SIMD") or None if switches.simd is None else switches.simd
        if simd not in (None, "off", *_kernel.SIMD_LEVELS):
            levels = ", ".join(_kernel.SIMD_LEVELS)
            raise InputError(f"This processor cannot run {simd!r}. Set TOKENRY_SIMD to {levels}.")
        self.kernel = _kernel.Encoder(
            meta["pipeline"], None if simd == "off" else simd, _WORD_CACHE_BYTES * switches.cache
        )
        self.vocab_size: int = meta["pipeline"]["vocab_size"]
        self.roles: Mapping[str, int] = meta["roles"]
        self.stop_ids: tuple[int, ...] = tuple(meta["stop_ids"])
        self.special_ids: frozenset[int] = frozenset(meta["special_ids"])
        self.keeps_text: bool = meta["keeps_text"]  # It is proven to give back any text.
        # How many IDs the template puts before a text, and after it.
        self.inserted = len(meta["pipeline"]["before"]), len(meta["pipeline"]["after"])
        self.max_length: int | None = meta["max_length"]
        self.padding_side: str = meta["padding_side"]
        self.truncation_side: str = meta["truncation_side"]
        self.chat_templates: Mapping[str, str] = meta["chat_templates"]

    @classmethod
    def from_spec(cls, spec: Spec, switches: Switches = _ALL_ON, name: str = "tokenizer") -> Self:
        with _loading(name):
            return cls(name, _compile(name, spec, switches), spec, switches)

    @classmethod
    def from_source(cls, source: Source) -> Self:
        """Uses the stored plan if this content was loaded before, and then parses nothing."""
        with _loading(source.name):
            key = store.key(source)
            if plan := store.fetch(key):
                return cls(source.name, plan, source, _ALL_ON)
            plan = _compile(source.name, formats.read(source), _ALL_ON)
            engine = cls(source.name, plan, source, _ALL_ON)
            store.keep(key, plan)
            return engine

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._origin, self._switches, self.name)

    def report_inputs(self) -> None:
        """Tell the guard that the work under way reads this tokenizer's files."""
        for path in self.inputs:
            guard.reads(path)

    @cached_property
    def spec(self) -> Spec:
        """Parsed on first use. Everything else here comes from the plan."""
        with _loading(self.name):
            return formats.read(self._origin) if isinstance(self._origin, Source) else self._origin

    @cached_property
    def added_tokens(self) -> tuple[AddedToken, ...]:
        from tokenry.spec import AddedToken

        return tuple(AddedToken(*fields) for fields in self.plan.meta["added_tokens"])

    @cached_property
    def template(self) -> Template:
        from tokenry.spec import Slot, Template

        def slot(content: Any, type_id: int) -> Slot:
            return Slot(tuple(content) if isinstance(content, list) else content, type_id)

        single, pair, *options = self.plan.meta["template"]
        return Template(tuple(starmap(slot, single)), tuple(starmap(slot, pair)), *options)

    @cached_property
    def fingerprint(self) -> str:
        """Stored beside the plan, because working it out means parsing the source."""
        key = f"{store.key(self._origin)}-hash" if isinstance(self._origin, Source) else None
        if key and (stored := store.fetch(key)):
            return str(stored.meta["fingerprint"])
        from tokenry.spec.fingerprint import fingerprint

        found = fingerprint(self.spec)
        if key:
            store.keep(key, Plan({"fingerprint": found}, {}))
        return found

    @cached_property
    def unpruned(self) -> Engine:
        """The engine that can choose at random. It takes each piece whole and remembers none."""
        return Engine.from_spec(self.spec, Switches(False, False, pruning=False), self.name)

    def encode(self, text: str | bytes, *, add_special_tokens: bool, special: Special) -> list[int]:
        try:
            return self.kernel.encode(text, add_special_tokens, MODES[special])
        except (_kernel.Failure, TypeError, KeyError):
            pass  # The general call repairs the text or explains what is wrong.
        rows = self.rows((text,), add_special_tokens=add_special_tokens, special=special)
        return rows.ids.tolist()  # type: ignore[no-any-return]

    def rows(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool,
        special: Special,
        offsets: Unit | None = None,
        words: bool = False,
        threads: int | None = None,
        protected: Sequence[Spans] | None = None,
        ids: bool = True,
        noise: tuple[float, int] | None = None,
    ) -> Rows:
        """`protected` gives, for each text, sorted character spans. An added token's text that
        overlaps one stays text, and the model itself yields no control ID. `noise` is the
        strength and the seed of a random choice."""
        texts = _as_texts(texts)
        _check_options(special, offsets, threads)
        # A cached word does not know its place, so it cannot tell whether it is protected.
        kernel = (self.unpruned if protected and self.plan.meta["caches_added"] else self).kernel
        options = {
            "framed": bool(add_special_tokens),
            "special": MODES[special],
            "ids": ids,
            "words": bool(words),
            "threads": threads and int(threads),
            "protected": protected and list(map(_in_bytes, texts, protected)),
            "noise": noise,
        }
        try:
            try:
                found = kernel.rows(texts, unit=_UNITS[offsets], escape=None, **options)
            except _kernel.Failure as failure:
                if failure.args[0] != "bad text":
                    raise
                found = self._repaired_rows(kernel, texts, offsets, protected, options)
        except _kernel.Failure as failure:
            raise self.explain(*failure.args, several=len(texts) > 1) from None
        except TypeError:
            index, text = next(
                item for item in enumerate(texts) if not isinstance(item[1], str | bytes)
            )
            name = "The text" if len(texts) == 1 else f"Text {index}"
            raise InputTypeError(
                f"{name} must be str or bytes, not {type(text).__name__}."
            ) from None
        spans = found[2].reshape(-1, 2) if offsets else None
        return Rows(found[0], found[1], spans, found[3] if words else None)

    def _repaired_rows(
        self,
        kernel: _kernel.Encoder,
        texts: tuple[str | bytes, ...],
        offsets: Unit | None,
        protected: Sequence[Spans] | None,
        options: dict[str, Any],
    ) -> tuple[NDArray[Any], ...]:
        meta = self.plan.meta
        repaired, escape = invalid.repair(
            texts, surrogates=meta["invalid_text"], invalid_bytes=meta["invalid_bytes"]
        )
        if protected:
            moved = (
                np.searchsorted(invalid.positions(text, in_bytes=False), spans).tolist()
                for text, spans in zip(texts, protected, strict=True)
            )
            options = {**options, "protected": list(map(_in_bytes, repaired, moved))}
        found = kernel.rows(repaired, unit=2 if offsets else 0, escape=escape, **options)
        if offsets:
            spans, bounds = found[2].reshape(-1, 2), found[1]
            for text, start, end in zip(texts, bounds, bounds[1:], strict=False):
                spans[start:end] = invalid.positions(text, in_bytes=offsets == "byte")[
                    spans[start:end]
                ]
        return found

    def counts(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool,
        special: Special,
        threads: int | None = None,
    ) -> NDArray[np.int64]:
        """The number of tokens in each text. Their IDs are never stored."""
        rows = self.rows(
            texts,
            add_special_tokens=add_special_tokens,
            special=special,
            threads=threads,
            ids=False,
        )
        return np.diff(rows.bounds)

    def explain(self, kind: str, detail: Any, index: int, *, several: bool) -> TokenryError:
        text = f"Text {index}" if several else "The text"
        if kind == "special":
            message = (
                f"{text} contains the special token {self.id_to_token(detail)!r}. Keep it as "
                'text with --special text (special="text"), or give its ID with '
                '--special parse (special="parse").'
            )
        elif kind == "no unknown":
            message = (
                f"{self.name} has no token for part of the text, and no unknown token to stand "
                "for it. Give its model one."
            )
        elif kind == "too long":
            message = f"{text} runs for 2 GB with no place to cut it. Split it into documents."
        elif kind == "growth":
            message = f"{self.name}: {_GROWTH}."
        else:
            message = f"The pattern of {self.name} gave up on this text: {detail}."
        error = InputError(message)
        error.index = index  # type: ignore[attr-defined]
        return error

    def id_to_token(self, id: int) -> str | None:
        if not 0 <= id < self.vocab_size or self.plan.arrays["decode_flags"][id] & 1:
            return None
        start, end = self.plan.arrays["token_bounds"][id : id + 2]
        return self.plan.arrays["token_blob"][start:end].tobytes().decode()

    @cached_property
    def tokens(self) -> list[str | None]:
        """Every token, indexed by ID."""
        arrays = self.plan.arrays
        blob, bounds = arrays["token_blob"].tobytes(), arrays["token_bounds"].tolist()
        unassigned = (arrays["decode_flags"] & 1).tolist()
        spans = zip(bounds, bounds[1:], unassigned, strict=False)
        return [None if hole else blob[start:end].decode() for start, end, hole in spans]

    @cached_property
    def _ids(self) -> dict[str | None, int]:
        ids = dict(zip(self.tokens, range(self.vocab_size), strict=True))
        ids.pop(None, None)
        # An added token is listed as it is after normalization, which may hide another.
        if hiding := [t.id for t in self.added_tokens if self.tokens[t.id] != t.content]:
            first = dict(zip(reversed(self.tokens), reversed(range(self.vocab_size)), strict=True))
            ids.update((self.tokens[id], first[self.tokens[id]]) for id in hiding)
        return ids | {token.content: token.id for token in self.added_tokens}

    def token_to_id(self, token: str) -> int | None:
        return self._ids.get(token)


def _restore(origin: Source | Spec, switches: Switches, name: str) -> Engine:
    """A plain function, because dill pickles a bound method by value, with all its globals."""
    if isinstance(origin, Source):
        return Engine.from_source(origin)
    return Engine.from_spec(origin, switches, name)


def _compile(name: str, spec: Spec, switches: Switches) -> Plan:
    from tokenry.compile.compiler import compile_spec

    try:
        return compile_spec(spec, switches)
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from None


def _as_texts(texts: Iterable[str | bytes]) -> tuple[str | bytes, ...]:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputTypeError(f"Expected a list of texts, not one {type(texts).__name__}.")
    return tuple(texts)


def _check_options(special: str, offsets: str | None, threads: int | None) -> None:
    if special not in tuple(MODES):
        raise InputError(f'special must be "text", "parse" or "error", not {special!r}.')
    if offsets not in tuple(_UNITS):
        raise InputError(f'Offsets count "char" or "byte", not {offsets!r}.')
    if threads is not None and not (
        isinstance(threads, int | np.integer) and 0 < threads < 1 << 16
    ):
        raise InputError(f"threads must be a positive integer or None, not {threads!r}.")


def _in_bytes(text: str | bytes, spans: Spans) -> Spans:
    """For text that must be repaired the result means nothing, but the kernel then refuses it."""
    if spans and not text.isascii():
        spans = invalid.positions(text, in_bytes=True).take(spans, mode="clip").tolist()
    return [(start, end) for start, end in spans]

"""Runs a chat template: the text that transformers renders, with origins, and within limits.

There is one Jinja environment, set up as transformers' is, and each template is compiled once. All
that belongs to one rendering is in a `_Rendering`, which filters and hooks find in a context
variable, so threads can render at the same time. The package's header lists what this relies on
inside Jinja.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache, partial, wraps
from itertools import cycle
from typing import TYPE_CHECKING, Any, NoReturn

import jinja2
from jinja2.filters import make_attrgetter
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import MAX_RANGE, ImmutableSandboxedEnvironment, SandboxedFormatter, safe_range
from jinja2.utils import Namespace
from markupsafe import Markup

from tokenry.base.errors import FormatError, InputError
from tokenry.chat.sandbox.limits import ITEM, MAX_SOURCE, LimitError, Meter
from tokenry.chat.sandbox.operations import Operations
from tokenry.chat.sandbox.origins import (
    CONTEXT,
    NO_TURN,
    OTHER_TURN,
    REPLY_TURNS,
    Text,
    marked,
    stamped,
    uniform,
)
from tokenry.chat.sandbox.rewrite import HOOK, GenerationBlocks, Rewriter, check_size

if TYPE_CHECKING:
    from tokenry.chat.copying import CallerData

# Filters that hand on values which exist already, with the origins that they have.
_PICKING = frozenset({"attr", "count", "d", "default", "first", "last", "length", "random"})
# These hand on an existing value too, but compare all items to find it.
_CHOOSING = frozenset({"max", "min"})
# Methods that lead to bytes, which have neither origins nor limits.
_TO_BYTES = frozenset({"encode", "to_bytes", "from_bytes"})
_DICT_ATTRIBUTES = frozenset(dir(dict))
_LAZY = 1000  # The weight of an iterator, which bounds how deep a chain of them can be.


class _Rendering(Operations):
    """One rendering, which follows the template's loops to know whose message it is at.

    Its methods are the hooks of rewrite.py.
    """

    def __init__(self, data: "CallerData", messages: int) -> None:
        super().__init__(Meter(data.size, messages, data.sizes), data.authors)
        self._data = data
        self._outer_turns: list[int] = []
        self._reply_turns = cycle(REPLY_TURNS)

    def open(self, items: Any) -> Any:
        """Start a loop, and remember the turn that it is in."""
        self._outer_turns.append(self.turn)
        return items

    def enter(self, item: Any, *indexed: Any) -> None:
        """Start a loop's round on `item`, which may be a place in one of the lists `indexed`.

        Inside a turn, a look at another reply changes nothing, but a tool's result does.
        """
        self.meter.tick()
        self.turn = self._outer_turns[-1]
        for items in indexed:
            if type(item) is int and isinstance(items, list) and 0 <= item < len(items):
                item = items[item] if self._data.is_message(items[item]) else item
        if self._data.is_message(item):
            if not self._data.is_reply(item):
                self.turn = OTHER_TURN
            elif self.turn == NO_TURN:
                self.turn = next(self._reply_turns)

    def close(self, _: None) -> None:
        """End a loop, and return to the turn that it was in."""
        self.turn = self._outer_turns.pop()

    def write(self, value: Any) -> str:
        """A value as output, which belongs to the current turn."""
        if type(value) is not Text:
            value = self.text(value)
        return self.meter.hold(stamped(value, self.turn), len(value))

    def tilde(self, *values: Any) -> str:
        """The result of `a ~ b ~ ...`."""
        return self.concat([self.text(value) for value in values])

    def mark(self, text: str) -> Any:
        """The text of a `generation` block."""
        return self.hold(marked(text))

    def hold(self, value: Any) -> Any:
        return self.meter.hold(value)

    def tick(self, value: Any) -> Any:
        self.meter.tick()
        return value


_current: ContextVar[_Rendering] = ContextVar("rendering")


def _bound(method: Callable[..., Any]) -> Callable[..., Any]:
    """A method of whichever rendering is under way.

    There is none while a template is compiled, so Jinja cannot run it then to fold a constant.
    """
    return lambda *args, **kwargs: method(_current.get(), *args, **kwargs)


_HOOKS = (
    _Rendering.add,
    _Rendering.close,
    _Rendering.enter,
    _Rendering.hold,
    _Rendering.mark,
    _Rendering.open,
    _Rendering.tick,
    _Rendering.tilde,
    _Rendering.write,
)


class _Namespace(Namespace):
    """Jinja's namespace, without names that could pass for Python's own attributes."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(name, str) and name.startswith("_"):
            raise jinja2.exceptions.SecurityError(f"a namespace may not hold {name!r}")
        super().__setitem__(name, value)

    def __repr__(self) -> str:
        return "<Namespace>"  # Its content can grow after it has been weighed.


class _DryFormatter(SandboxedFormatter):
    """Adds up what `str.format` would write, field by field."""

    size = 0

    def format_field(self, value: Any, format_spec: str) -> Any:
        meter = _current.get().meter
        self.size += meter.weigh(value) + sum(map(int, re.findall(r"\d+", format_spec)))
        meter.allow(self.size)
        return super().format_field(value, format_spec)


class _Refusal(Exception):
    """The template's own objection to a conversation."""


def _raise_exception(message: object) -> NoReturn:
    """The function by which a template refuses a conversation."""
    raise _Refusal(message)


def _range(*args: int) -> range:
    """Jinja's bounded `range`, with its refusal reported as a limit."""
    try:
        return safe_range(*args)
    except OverflowError:
        raise LimitError(f"it asks for a range past the limit of {MAX_RANGE:,} items") from None


def _strftime_now(format: str) -> str:
    """The present time as text. If the caller had a part in the format, it is the caller's."""
    _current.get().meter.allow(256 * len(format))  # The most that strftime makes of it.
    text = datetime.now().strftime(format)
    return uniform(text, CONTEXT) if isinstance(format, Text) else text


def _join(environment: jinja2.Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    """The filter `join`. Templates may pass arguments by name, so the names are Jinja's."""
    run = _current.get()
    items = value if attribute is None else map(make_attrgetter(environment, attribute), value)
    return run.join(run.text(d), map(run.text, items))


def _replace(s: Any, old: Any, new: Any, count: int | None = None) -> str:
    """The filter `replace`, likewise."""
    run = _current.get()
    return run.replace(run.text(s), run.text(old), run.text(new), -1 if count is None else count)


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The filter `function`, with its result weighed and given origins."""
    skip = int(hasattr(function, "jinja_pass_arg"))  # Jinja puts a context before the subject.

    @wraps(function)
    def metered(*args: Any, **kwargs: Any) -> Any:
        run = _current.get()
        if name in _CHOOSING:
            return run.tick(function(*args, **kwargs))
        if name == "format":
            run.meter.check_percent(str(args[0]), kwargs or args[1:])
        result = run.apply(name, partial(function, *args[:skip]), args[skip:], kwargs)
        if isinstance(result, Iterator):
            run.meter.hold(result, _LAZY + run.meter.weigh([args[skip:], kwargs]))
        return result

    return metered


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's sandbox, with everything that builds a value sent through the current rendering."""

    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
            extensions=[GenerationBlocks, "jinja2.ext.loopcontrols"],
        )
        # No chat template needs these two, and their work cannot be weighed beforehand.
        del self.globals["lipsum"], self.filters["urlize"]
        self.globals.update(
            raise_exception=_raise_exception,
            strftime_now=_strftime_now,
            range=_range,
            namespace=_Namespace,
        )
        self.filters["tojson"] = _bound(_Rendering.tojson)
        for name in self.filters.keys() - _PICKING:
            self.filters[name] = _metered(name, self.filters[name])
        self.filters["join"] = partial(_join, self)
        self.filters["replace"] = _replace
        self.filters.update({HOOK + hook.__name__: _bound(hook) for hook in _HOOKS})
        # On a string, the `%` inside these tests would format it.
        self.tests["divisibleby"] = lambda value, num: _current.get().modulo(value, num) == 0
        self.tests["even"] = lambda value: _current.get().modulo(value, 2) == 0
        self.tests["odd"] = lambda value: _current.get().modulo(value, 2) == 1
        self.binop_table["*"] = _bound(_Rendering.multiply)
        self.binop_table["**"] = _bound(_Rendering.power)
        self.binop_table["%"] = _bound(_Rendering.modulo)

    def concat(self, parts: Any) -> str:
        """Join what a template, a macro or a block has written."""
        # Only `autoescape` writes a part without origins, and it may hide the caller's text.
        return _current.get().concat(
            [each if isinstance(each, Text) else uniform(each, CONTEXT) for each in parts]
        )

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # A class offers methods that are bound to no value, and so escape the Meter.
        if isinstance(obj, type):
            return obj is dict and attr == "fromkeys"
        return attr not in _TO_BYTES and super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """As Jinja's, with short cuts for the look-ups that templates make all the time."""
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if type(obj) in (_Namespace, LoopContext) and not attribute.startswith("_"):
            try:
                return getattr(obj, attribute)
            except AttributeError:
                return self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)

    def call_test(self, *args: Any, **kwargs: Any) -> Any:
        return _current.get().tick(super().call_test(*args, **kwargs))

    def call_filter(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Call a filter by its name, as `map` does. A string could name a hook, but may not."""
        if str(name).startswith(HOOK):
            raise jinja2.TemplateRuntimeError(f"No filter named {name!r}.")
        return super().call_filter(name, *args, **kwargs)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a function, a macro or a method for the template, within the limits."""
        run = _current.get()
        given = {k: v for k, v in kwargs.items() if k not in ("_loop_vars", "_block_vars")}
        run.meter.allow(run.meter.weigh([*args, *given.values()]))
        method = getattr(function, "__wrapped__", function)  # Jinja wraps `str.format`.
        subject = getattr(method, "__self__", None)
        if isinstance(subject, str):
            return self._call_string_method(run, method.__name__, subject, args, given)
        if subject is dict and args:
            run.meter.check_ahead("fromkeys", args[0], ())
        return run.meter.hold(super().call(context, function, *args, **kwargs))

    def _call_string_method(
        self, run: _Rendering, name: str, subject: str, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        """Call a string's method, and first weigh those that can multiply its length."""
        # Markup escapes its arguments, so its own methods must do the work.
        escapes = isinstance(subject, Markup)
        if name == "join" and len(args) == 1:
            items = []
            for item in args[0]:
                items.append(item)
                run.meter.allow(len(items) * (ITEM + len(subject)))
            if not escapes:
                return run.join(subject, items)
            args = [run.meter.hold(items)]
        elif name == "replace":
            if not escapes:
                return run.replace(subject, *args, **kwargs)
            run.meter.allow(len(subject) * run.meter.weigh([args, kwargs]))
        elif name == "format":
            _DryFormatter(self).vformat(subject, args, kwargs)
        elif name == "format_map":
            _DryFormatter(self).vformat(subject, (), *args)

        def method(text: str, /, *args: Any, **kwargs: Any) -> Any:
            bound = getattr(text, name)
            return (self.wrap_str_format(bound) or bound)(*args, **kwargs)

        return run.apply(name, method, [subject, *args], kwargs)


_SANDBOX = _Sandbox()
_TOO_DEEP = (RecursionError, MemoryError)  # Python's parser raises either.
_COMPILE_ERRORS = (jinja2.TemplateSyntaxError, LimitError, SyntaxError, ValueError, *_TOO_DEEP)


@lru_cache(maxsize=128)
def compiled(source: str) -> jinja2.Template:
    """The template, checked for size and rewritten to use the hooks."""
    if len(source) > MAX_SOURCE:
        raise LimitError(f"it is longer than the limit of {MAX_SOURCE:,} characters")
    check_size(tree := _SANDBOX.parse(source))
    tree = Rewriter().visit(tree)
    return _SANDBOX.from_string(tree.set_environment(_SANDBOX))


def render(source: str, name: str, variables: Mapping[str, Any], data: "CallerData") -> Text:
    """Render a template, called `name` in errors. `data` describes the values in `variables`.

    A fault of the template is a FormatError, and a conversation that it cannot take an InputError.
    """
    remedy = "Pass another with template=."
    try:
        template = compiled(source)
    except _COMPILE_ERRORS as e:
        line = f"line {e.lineno}: " if isinstance(e, jinja2.TemplateSyntaxError) else ""
        raise FormatError(f"{name} cannot be compiled: {line}{_brief(e)}. {remedy}") from None
    token = _current.set(_Rendering(data, len(variables["messages"])))
    try:
        text = template.render(variables)
    except (LimitError, RecursionError, jinja2.exceptions.SecurityError) as error:
        raise FormatError(f"{name} was stopped: {_brief(error)}. {remedy}") from None
    except _Refusal as error:
        raise InputError(f"{name} refuses this conversation: {_brief(error)}.") from None
    except Exception as error:  # A template is a program, and can fail in any way.
        raise InputError(
            f"{name} failed on this conversation: {_brief(error)}. Check that the messages, tools "
            "and variables have the fields that it reads."
        ) from error
    finally:
        _current.reset(token)
    return stamped(text, NO_TURN)


def _brief(error: Exception) -> str:
    """An error's message, short and safe to print, since a template may have written it."""
    if isinstance(error, _TOO_DEEP):
        return "it nests too deeply, or needs too much memory"
    message = error.message if isinstance(error, jinja2.TemplateError) else str(error)
    message = (message or type(error).__name__).replace(f"{Text.__module__}.Text", "str")
    return "".join(c if c.isprintable() else " " for c in message[:500]).rstrip(". ")

"""Runs a chat template, which is untrusted code, and follows who wrote each character of its text.

Jinja's own sandbox keeps a template from Python's objects, but not from using all the time and
memory there is. This one adds limits, and renders the same text.

    origins.py        Text, a string that knows where each of its characters came from
    limits.py         the Meter, which bounds time and memory
    operations.py     joining, cutting, replacing and so on, with origins kept and limits held
    rewrite.py        sends through hooks what Jinja's sandbox does not see, such as output
    rendering.py      those hooks, which follow the template's loops from message to message
    blanks.py         a stand-in for any text, to learn what a template does whatever is said
    environment.py    puts these into Jinja, and has the entry point, `render`

It relies on these parts of Jinja 3.1, which are not promised to stay. Read each in Jinja's source
before allowing a later series, since a change could drop a limit without any error.

- Compiled templates join all output with `Environment.concat`.
- `Environment.call` is passed the extra keywords `_loop_vars` and `_block_vars`.
- `SandboxedEnvironment.wrap_str_format` wraps `str.format` when the attribute is read, and leaves
  the method in `__wrapped__`. `SandboxedFormatter` formats field by field.
- A filter that takes a context before its subject has the attribute `jinja_pass_arg`.
- Filters such as `map` and `select` reach others only by `call_filter` and `call_test`, and the
  filter `attr` goes through `Environment.getattr`.
- `{% set ns.x %}` takes any subclass of `utils.Namespace`, and stores by `__setitem__`.
- The compiler takes a filter with a space in its name. It tries to fold constant output even with
  `optimized=False`, and leaves for later whatever raises.
- The helpers `filters.make_attrgetter`, `sandbox.safe_range`, `sandbox.MAX_RANGE` and
  `visitor.NodeTransformer` exist.
- The kinds of node and the built-in filters are those that rewrite.py and limits.py were written
  for. A new one that can build a large value needs an entry there.
"""

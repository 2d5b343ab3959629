"""A module for each command. Adding a module here adds the command of that name.

The module has a function `command`, whose parameters typer reads; a parameter whose type is a
dataclass stands for that class's fields, so that commands share options (see cli/options.py).
Its docstring is the help that users read, and the header of the module is for its maintainers.
`SECTION` is its place in the help ("Use", "Judge" or "Make"), and `EXAMPLES` lists command lines.
It is imported only when it runs or help is shown, and imports what is heavy inside `command`.
"""

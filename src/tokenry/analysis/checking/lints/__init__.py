"""The lints behind `check`.

To add one, write a function under `@lint(code, severity)` in the module of its topic, give it a row
in docs/checking.md, and a test with a tokenizer that has the fault and one that has not.
"""

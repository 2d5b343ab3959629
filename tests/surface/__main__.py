"""Writes docs/reference.md, and adds what is new to promised.txt. It takes no promise away."""

from tests.surface import pins, reference

reference.FILE.write_text(reference.text(), "utf-8")
lines = sorted(pins.promised() | pins.present())
pins.FILE.write_text("\n".join(lines) + "\n", "utf-8")

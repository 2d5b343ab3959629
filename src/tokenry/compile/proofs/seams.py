"""Proves that threads may share one long text, by cutting it at a *seam* before any step has run.

A seam lies after a letter or digit, before one of a few common characters, and where the scanner
cuts too. The scanner answers for the tail, so it remains to show that the head acts alike on the
two sides, and that the model carries nothing across.

With GPT-2's steps, a seam may lie before a space, a line feed, "。", "、" or "，". Add the token
"New York", and the space is ruled out: a cut before it would hide that token from both sides.

Some patterns keep a space with the word before it. So with a machine, a seam may also lie after one
of those characters and before a letter or digit.
"""

from itertools import pairwise

from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import nodes
from tokenry.compile.charsets import SEAMS, in_class
from tokenry.compile.models import is_on_bytes
from tokenry.compile.proofs import edges
from tokenry.compile.proofs.cuts import Division
from tokenry.compile.proofs.rewrites import keeps_word_ends
from tokenry.compile.steps import has, marks_words

_UNDERSTOOD: tuple[nodes.Op, ...] = ("added", "prepend")


def find(division: Division, model: s.Model, node: nodes.Model) -> str:
    """The characters that a seam may lie before. `node` is the lowered `model`."""
    head, scanner, tail = division
    fuses_pieces = node["op"] == "wordlevel" and node["fuse"]
    if not scanner or edges.carries_over(node) or fuses_pieces:
        return ""
    rewrites = [step for step in head if step["op"] not in _UNDERSTOOD and not marks_words(step)]
    # Seams are found in raw text. After a rewrite, only a cut before a space can be certain.
    if rewrites and not (all(map(keeps_word_ends, rewrites)) and _ends_words(scanner)):
        return ""
    allowed = set(" " if rewrites else SEAMS)
    if isinstance(model, s.BPE) and model.supermerges:
        if tail or not is_on_bytes(node):
            return ""
        # A supermerge reaches across a seam if its right part can start with the seam's first byte.
        openings = {right[:1] for _, right in model.supermerges}
        allowed = {char for char in allowed if ALPHABET[char.encode()[0]] not in openings}
    edges_matter = has(head, "prepend") or edges.words_depend_on_place(tail, node)
    is_rewritten = False
    for step in head:
        if marks_words(step):
            allowed -= set(step["pattern"])
        elif step["op"] == "added":
            for token in step["tokens"]:
                _rule_out(allowed, token, edges_matter, is_rewritten)
        is_rewritten |= step["op"] == "form"
    return "".join(sorted(allowed))


def find_after(division: Division, model: s.Model, node: nodes.Model) -> str:
    """The characters that a seam may lie after. It is claimed only for the plainest pipelines."""
    head, scanner, tail = division
    if not scanner or scanner["op"] not in ("machine", "neighbours"):
        return ""
    joins_pieces = isinstance(model, s.BPE) and model.supermerges
    if joins_pieces or (node["op"] == "wordlevel" and node["fuse"]):
        return ""
    if edges.words_depend_on_place(tail, node):
        return ""
    allowed = set(SEAMS)
    for step in head:
        if step["op"] != "added":
            return ""
        for content, _, _, single_word, lstrip, _ in step["tokens"]:
            # A token that starts at a seam would not see what lies before it.
            if (lstrip or single_word) and (content[0].isalnum() or not content[0].isascii()):
                return ""
            allowed -= set(content)
    return "".join(sorted(allowed))


def _ends_words(scanner: nodes.Scanner) -> bool:
    """Whether the scanner cuts before a space, whatever a letter or digit before it has become."""
    if scanner["op"] == "machine" or scanner["op"] == "neighbours":
        tags, rows = scanner["tags"], scanner["cuts"].reshape(-1, 256)
        # That need not be a letter or digit: NFKC makes "(1)" of "⑴".
        return bool(rows[:, tags[ord(" ")]][tags[in_class(r"\S")]].all())
    return scanner["op"] == "grammar"


def _rule_out(
    allowed: set[str], token: nodes.AddedRow, edges_matter: bool, is_rewritten: bool
) -> None:
    """Remove from `allowed` each character before which a seam could disturb an added token.

    If `edges_matter`, the token must not even touch a seam: that would hide from the other side
    that a segment starts or ends there. If the text `is_rewritten` by a Unicode form, the letter or
    digit before a seam may have become a sign: NFKC makes "(1)" of "⑴".
    """
    content = token.content
    if not allowed.isdisjoint(content):  # A seam could fall within it.
        allowed -= {after for before, after in pairwise(content) if not before.isspace()}
    if token.single_word or edges_matter:  # It could start at a seam.
        allowed.discard(content[0])
    if edges_matter and token.lstrip:  # So could the white space that it takes in.
        allowed -= set(" \n")
    could_end_at_seam = is_rewritten or content[-1].isalnum() or not content[-1].isascii()
    if (token.rstrip or edges_matter) and could_end_at_seam:
        allowed.clear()

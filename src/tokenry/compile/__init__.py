"""Lowers a Spec to a Plan, and proves which shortcuts are exact for it.

To *lower* a part of a Spec is to restate it in the few operations and flat arrays that the kernel
knows. A failed proof gives a slower plan, never other IDs.

    compiler        where the work starts; it calls all that follow
    checks          refuses a Spec that contradicts itself
    steps           lowers added tokens, normalizers and pre-tokenizers
    models, bpe     lower the model
    decoding        lowers the decoders, to a table and the steps of `decode_steps`
    proofs/         one file for each shortcut
    charsets        tables over all code points, from which the proofs build scanners
    plan, nodes     the result, and the type of every dictionary in it

A stored plan needs only `plan` and `decode_steps`. Most of the others import `tokenry.spec`, which
is slow, so this file does not import them.
"""

from tokenry.compile.plan import Plan as Plan, Switches as Switches

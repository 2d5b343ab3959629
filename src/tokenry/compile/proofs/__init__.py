"""Each file here states when one shortcut is exact, and checks that for the tokenizer at hand.

They read the lowered steps and model, and take what they do not know to be unsafe. So a proof that
fails costs speed, and never changes an ID.

    cuts            searches for the earliest place where text can be cut into words to cache
      grammars      a split pattern is one that the kernel runs as bit arithmetic
      machines      any other chain of splits is a pair of automata
      neighbours    between which two characters such a machine can always be cut
      separators    white space is dropped anyway, so a cut beside it is safe
      markers       a token always starts at a space marker, so a cut before it is safe
      joins         which neighbouring characters the model never holds in one token
      rewrites      the normalizers act alike on a text and on its two sides
    bonds           a piece can be cut further, where no merge joins the two sides
    superwords      the early merges of a BPE stay within words, though the later ones do not
    edges           whether a word's tokens depend on where in the text it stands
    seams           where threads may share one long text
    idle_splits     a split can never match
    round_trip      decoding gives back every text

`tests/compile/test_proofs.py` runs the example at the head of each file.
"""

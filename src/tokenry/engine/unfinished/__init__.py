"""Works out what is certain about the IDs of a text that may go on in any way.

An *open* piece is one of which only the start is known, and which may also end there. Each step
turns an open piece into a few *cases* that cover every continuation. A case is some closed pieces,
which the kernel encodes, and one open piece for the next step. What all cases agree on is certain.

With GPT-2's pattern, "a\\n\\n" has two cases: "a", "\\n\\n" if white space or nothing follows, and
"a", "\\n", "\\n" if a word does. So only "a" is certain.

A case that cannot happen costs certainty, and never makes a wrong ID. So a step that is not
understood gives the case in which nothing is known.

    walk        takes an open piece through the steps
    cutting     the cases of added tokens and of splits
    rewriting   the cases of normalizers
    words       the cases of the model
    outcome     what is certain, and how cases combine
"""

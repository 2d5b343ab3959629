"""What is known of each family of models, and that its files leave out or get wrong.

A folder names its tokenizer's class, or at least its model type, and code elsewhere supplies the
rest: that BERT puts [CLS] before a text, or that a Mistral file has the wrong split pattern. Each
such fact is data here, so a new family is a row and no code asks for one by its name.

    rows             what a row can say
    table            the rows
    corrections      the faults of published files, which rows refer to
    language_codes   the languages of translation models, likewise
    serving          how transformers chooses a class, for `check`

The code that acts on a row is in `formats/hf`.
"""

from tokenry.formats.families.rows import Family
from tokenry.formats.families.table import FAMILIES as FAMILIES


def family_of(tokenizer_class: str | None, model_type: str | None) -> Family | None:
    """The family of a folder's model, or None if it is not known here.

    A declared class decides, even an unknown one. The model type counts only if there is none.
    """
    if tokenizer_class:
        stem = tokenizer_class.removesuffix("Fast").removesuffix("Tokenizer")
        return next((family for family in FAMILIES if stem in family.classes.split()), None)
    return next((family for family in FAMILIES if model_type in family.model_types.split()), None)

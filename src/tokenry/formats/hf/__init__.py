"""The files of Hugging Face's libraries: tokenizer.json, its side files, and bare vocabularies.

tokenizer.json describes a whole tokenizer, and the reference for it is the tokenizers library:

    tokenizer_json   reads the model and the added tokens
    components       reads the steps and the template
    added            gives added tokens their IDs
    scores           reads Unigram scores to the last bit

For the rest of a folder, the reference is transformers:

    side_files       roles, more added tokens, limits and chat templates
    classes          the steps and template of a class, from the table in `formats/families`
    vocab_files      vocab.txt, and vocab.json with merges.txt
    rebuild          what a class does to a vocabulary that has no tokenizer.json
    listed_ids       a SentencePiece file whose IDs are in a vocab.json
    languages        the language of a translation model's text

Where the files are known to differ from what the model was trained on, `weighing` overrules them.

To write, `lowering` rewrites a Spec in the steps that the format has, and `writer` spells it out.
"""

"""SentencePiece's `.model` files, read and written.

A file is one protobuf message with the pieces (the format's word for tokens), the trainer's
settings and one normalizer.

    proto       the schema, and the types of pieces and models
    reader      a file to a Spec
    mistral     recognises Mistral's files, for their chat templates
    writer      a Spec to a file
    rules       folds a Spec's steps into the one normalizer, for the writer
    charsmap    compiles that normalizer's rewrite rules
"""

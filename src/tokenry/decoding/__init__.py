"""From IDs back to text, all at once or as a stream.

The compiler has reduced a tokenizer's decoders to a table of bytes for each ID, and a few steps.
Decoding joins the rows of the table, reads the bytes as UTF-8, and applies the steps that remain.

    decoder         does that for a whole row of IDs
    stream          does it for IDs that arrive a few at a time, and looks for stop strings
    filters         the steps on fused text, in a form that a stream can use
    token_chain     stands in for the table where a token's bytes depend on its neighbours
    denormalizer    SentencePiece's rewriting of the decoded text
    ids             accepts IDs as lists, arrays and tensors
    loss            measures how much of a text does not come back
"""

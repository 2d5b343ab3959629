"""One reader for each kind of input file, and what the readers share."""

"""Packs corpora into shards for training, and reads them back.

`encoding` turns pieces of the input into chunks of IDs, `cutting` decides where shards end, and
`writing` stores them. `runners` does the first and the last here or on a cluster. Only `cutting`
and `writing` decide the bytes, so these do not depend on pieces, threads or machines.
"""

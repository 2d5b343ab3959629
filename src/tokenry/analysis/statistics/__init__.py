"""`stats` says what a text costs in tokens and money, and how well it is covered.

Data flows down these files. `compare` and `sweep` use the middle three too:

    stats.py        checks the options, and runs the rest
    meters.py       one tokenizer and one batch -> counts for each document
    survey.py       every meter and every batch -> a Tally of integers, by group
    summary.py      a Tally -> the report, with its rates and costs

The others each work out one thing for those:

    coverage.py     the text behind unknown tokens and raw bytes
    text_sizes.py   bytes, words and scripts, which need no tokenizer
    metrics.py      formulas, such as Rényi efficiency
    pricing.py      the options of price, and the bill
    totals.py       the plain sums that the `count` command prints
    row_table.py    the CSV file with a line for each document
"""

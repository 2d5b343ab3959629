"""`sweep` says what each vocabulary size gains and costs.

`sweep.py` trains the sizes and measures them. `scaling_law.py` gives the size that published fits
advise for a model, which the report shows beside the measurements.
"""

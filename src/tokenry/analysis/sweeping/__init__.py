"""`sweep` says what each vocabulary size gains and costs."""

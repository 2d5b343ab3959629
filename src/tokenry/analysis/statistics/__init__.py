"""`stats` says what a text costs in tokens and money, and how well it is covered."""

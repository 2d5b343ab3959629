"""What every other folder may use: errors, checks of options, and safe reading and writing."""

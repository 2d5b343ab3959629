"""Pages: the playground and the reports. Presentation only."""

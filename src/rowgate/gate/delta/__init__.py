"""Delta Lake tables as destinations and quarantines."""

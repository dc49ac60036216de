"""Files as destinations and quarantines."""

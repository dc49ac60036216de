"""Tables in databases as destinations and quarantines."""

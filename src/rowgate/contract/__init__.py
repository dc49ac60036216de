"""The contract: immutable data that describes one table."""

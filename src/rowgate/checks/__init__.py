"""Compiles a contract, for one source's layout, into checks that any engine can run."""

"""Runs a plan inside a database."""

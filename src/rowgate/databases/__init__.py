"""Connections to databases, the SQL that each speaks, and their tables as sources."""

"""The engine for frames and files."""

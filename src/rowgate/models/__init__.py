"""Pydantic models as contracts."""

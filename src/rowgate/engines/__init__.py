"""Engines run a plan on a source and return findings. They decide no verdicts."""

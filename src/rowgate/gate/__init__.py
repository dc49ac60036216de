"""The gate: stage the rows once, audit them, set the bad ones aside, and commit."""

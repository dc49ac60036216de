"""Grids: CSV, workbooks and JSON, each read as a header and rows of cells that are not yet parsed."""

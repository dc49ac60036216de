"""Rowgate in Dagster: declare a table once, and get the Columns tab, asset checks and a quarantine."""

from importlib.util import find_spec

if find_spec("dagster") is None:
    raise ImportError("rowgate.dagster needs Dagster. Install it with: pip install 'rowgate[dagster]'")

from rowgate.dagster.assets import asset
from rowgate.dagster.collections import collection_checks
from rowgate.dagster.columns import column_schema
from rowgate.dagster.outcomes import AssetFailed, Checked
from rowgate.dagster.quarantine import quarantine_spec
from rowgate.dagster.stored_checks import asset_checks

__all__ = ["AssetFailed", "Checked", "asset", "asset_checks", "collection_checks", "column_schema", "quarantine_spec"]

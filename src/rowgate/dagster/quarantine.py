"""Where an asset's rejected rows go, and how that place is kept for it alone."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg
import polars as pl

from rowgate import bookkeeping
from rowgate.dagster import storage
from rowgate.dagster.columns import COLUMN_SCHEMA
from rowgate.errors import ContractError, DestinationError
from rowgate.gate.cutting import with_columns

# In the metadata of an asset: its quarantine's settings. In that of a quarantine: the asset's key.
SETTINGS, OWNER = "rowgate/quarantine", "rowgate/quarantine_of"
_MANAGER, _PARTITION_EXPR = "dagster/io_manager_key", "partition_expr"
# Any other key might name the asset's own table or file.
_INHERITED = ("schema", "database", _PARTITION_EXPR, "partition_by")
_ADDED = {
    bookkeeping.ROW: ("integer", "The row's position in what the asset returned, from 0."),
    bookkeeping.FAILED: (
        "array",
        "The checks that rejected it. Each row check also has a Boolean column, failed__<id>.",
    ),
    bookkeeping.RUN_ID: ("string", "The run."),
}


def settings_for(
    key: Any, manager_key: str, metadata: Mapping[str, Any], own: Mapping[str, Any], spans_partitions: bool
) -> dict[str, Any]:
    """They stay JSON, in the asset's metadata, so that they follow it when its key gets a prefix."""
    inherited = {name: metadata[name] for name in _INHERITED if name in metadata}
    if isinstance(inherited.get(_PARTITION_EXPR), str) and not spans_partitions:
        inherited[_PARTITION_EXPR] = bookkeeping.PARTITION  # a rejected row's own value may be null, or another day's
    path = key if key is None or isinstance(key, str) else list(dg.AssetKey.from_coercible(key).path)
    return {"key": path, "io_manager_key": manager_key, "metadata": {**inherited, **own}}


def quarantine_spec(asset: dg.AssetsDefinition, **attributes: Any) -> dg.AssetSpec:
    """The quarantine as a node in the lineage, which other assets can load.

    It has the asset's group, owners, tags and partitions. `attributes` are those of `dg.AssetSpec` to change.
    """
    spec = _spec_of(asset.get_asset_spec()) if isinstance(asset, dg.AssetsDefinition) and len(asset.keys) == 1 else None
    if spec is None:
        raise ContractError("quarantine_spec takes an asset made by rowgate.dagster.asset, with quarantine=True.")
    if fixed := sorted(attributes.keys() & {"key", "metadata", "partitions_def"}):
        raise ContractError(f"A quarantine's {fixed[0]} is set on its asset, so that the two agree.")
    return spec.replace_attributes(**attributes)


def _spec_of(owner: dg.AssetSpec) -> dg.AssetSpec | None:
    if SETTINGS not in owner.metadata:
        return None
    settings, schema = (_unwrapped(owner.metadata[name]) for name in (SETTINGS, COLUMN_SCHEMA))
    *prefix, name = owner.key.path
    key = settings["key"] or f"{name}_quarantine"
    columns = [dg.TableColumn(c.name, c.type, c.description, tags=c.tags) for c in schema.columns]
    columns += [dg.TableColumn(added, type, words) for added, (type, words) in _ADDED.items()]
    own = {
        OWNER: owner.key.to_user_string(),
        _MANAGER: settings["io_manager_key"],
        COLUMN_SCHEMA: dg.TableSchema(columns),
    }
    return dg.AssetSpec(
        [*prefix, key] if isinstance(key, str) else key,
        deps=[owner.key],
        description=f"The rows that the checks of `{name}` set aside.",
        metadata={**settings["metadata"], **own},
        group_name=owner.group_name,
        owners=owner.owners,
        tags=owner.tags,
        partitions_def=owner.partitions_def,
    )


def _unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, dg.MetadataValue) else value


class Quarantine:
    """That of the running asset."""

    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._context, self._owner = context, context.assets_def.get_asset_spec()
        spec = _spec_of(self._owner)
        assert spec
        self.spec, self.manager_key = spec, spec.metadata[_MANAGER]
        self._nodes = storage.all_assets(context)
        self._require_unshared()
        self._partition = self._partition_column()

    def _require_unshared(self) -> None:
        manager = storage.manager_of(self._context, self.manager_key)
        own = storage.place_in(manager, self.spec)
        for other, manager_key, words in self._stored():
            # A manager that this step lacks cannot be asked, so only the keys are compared.
            if other.key == self.spec.key or (
                manager_key == self.manager_key and storage.place_in(manager, other) == own
            ):
                raise self._taken(words)
        instance, key = self._context.instance, self.spec.key
        written, noted = (
            fetch(key, 1).records for fetch in (instance.fetch_materializations, instance.fetch_observations)
        )
        claims = [
            *written,
            *(one for one in noted if one.asset_observation and OWNER in one.asset_observation.metadata),
        ]
        if last := max(claims, key=lambda record: record.storage_id, default=None):
            writer = _unwrapped(last.asset_event.metadata.get(OWNER))
            if writer != self.spec.metadata[OWNER]:
                words = f"the quarantine of {writer}" if writer else "another asset"
                raise self._taken(f"{words}, by its history. If that is gone, wipe the key's history")

    def _stored(self) -> Iterator[tuple[dg.AssetSpec, str | None, str]]:
        """Everything else that is stored, with its IO manager's key."""
        for node in self._nodes:
            spec, name = node.to_asset_spec(), node.key.to_user_string()
            is_own_node = _unwrapped(spec.metadata.get(OWNER)) == self.spec.metadata[OWNER]
            # A bare key that something depends on stores nothing.
            if not is_own_node and (node.is_executable or spec.key != self.spec.key or _is_declared(spec)):
                yield spec, node.io_manager_key, f"the asset {name}"
            if spec.key != self._owner.key and (quarantine := _spec_of(spec)):
                yield quarantine, quarantine.metadata[_MANAGER], f"the quarantine of {name}"

    def _taken(self, words: str) -> DestinationError:
        owner, name = self._owner.key.to_user_string(), self.spec.key.to_user_string()
        return DestinationError(
            f"The quarantine of {owner}, {name}, would overwrite {words}. Pass another quarantine_key."
        )

    def _partition_column(self) -> Any:
        context, partitions = self._context, self._owner.partitions_def
        if partitions is None or self.spec.metadata.get(_PARTITION_EXPR) != bookkeeping.PARTITION:
            return None
        if len(context.partition_keys) > 1:
            raise ContractError("To quarantine several partitions in one run, give the asset that backfill_policy.")
        if isinstance(partitions, dg.TimeWindowPartitionsDefinition):
            return context.partition_time_window.start.replace(tzinfo=None)
        return context.partition_keys[0]

    def add_partition_column(self, rejected: Any) -> Any:
        if self._partition is None:
            return rejected
        values = pl.Series(bookkeeping.PARTITION, [self._partition]).new_from_index(0, len(rejected))
        return with_columns(rejected, values.to_frame())

    def write(self, rejected: Any, metadata: Mapping[str, Any]) -> list[storage.AssetEvent]:
        """Returns the events of its node. Without one, an observation tells other code locations that it is taken."""
        stored = storage.write_as(self._context, self.spec, self.manager_key, rejected)
        if not any(node.key == self.spec.key and OWNER in node.metadata for node in self._nodes):
            return [dg.AssetObservation(self.spec.key, metadata={OWNER: self.spec.metadata[OWNER]})]
        own = {name: self.spec.metadata[name] for name in (OWNER, COLUMN_SCHEMA)}
        partitions = self._context.partition_keys if self._owner.partitions_def else [None]
        shown = {name: value for name, value in stored.items() if not name.endswith("row_count")}
        return [
            dg.AssetMaterialization(self.spec.key, metadata={**shown, **metadata, **own}, partition=p)
            for p in partitions
        ]


def _is_declared(spec: dg.AssetSpec) -> bool:
    return "dagster/auto_created_stub_asset" not in spec.metadata

"""The checks of a contract before there is any data, for catalogues and orchestrators."""

from rowgate.checks.plan import compile_plan
from rowgate.checks.shapes import Check
from rowgate.contract.model import Contract
from rowgate.expressions import types
from rowgate.layout import Layout, Stored


def declared_checks(contract: Contract) -> tuple[Check, ...]:
    """Those of a typed source. A `type` check is absent from a run whose storage already rules its faults out."""
    stored = []
    for name, column in contract.columns.items():
        widest = types.UNBOUNDED_DECIMAL if column.type.kind == "decimal" else column.type
        stored.append(Stored(name, widest))
    return compile_plan(contract, Layout(tuple(stored), validated=bool(contract.model)), None, frozenset()).checks

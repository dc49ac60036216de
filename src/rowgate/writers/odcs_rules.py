"""Rules as ODCS quality rules, in SQL that other tools can run too."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pydantic import ValidationError

from rowgate.contract.base import Amount, KeyPath, Policy
from rowgate.contract.rules import Rule
from rowgate.expressions.sql_text import has_aggregate, name_in_sql, with_table_replaced
from rowgate.expressions.values import NUMBER_SYNTAX
from rowgate.writers.losses import Loss
from rowgate.writers.native import keys_of
from rowgate.writers.odcs_names import OWN_PROPERTY, own_keys, with_own_keys

_OPERATORS = {
    "minimum": "mustBeGreaterOrEqualTo",
    "exclusive_minimum": "mustBeGreaterThan",
    "maximum": "mustBeLessOrEqualTo",
    "exclusive_maximum": "mustBeLessThan",
}
_DECIDING = ("type", "query", "unit", "mustBe", "mustNotBe", "mustBeBetween", "mustNotBeBetween", *_OPERATORS.values())


def threshold(tolerance: Amount) -> dict[str, Any]:
    if not tolerance:
        return {"mustBe": 0}
    return {"mustBeLessThan" if tolerance.exclusive else "mustBeLessOrEqualTo": tolerance.number}


def severity(policy: Policy) -> dict[str, str]:
    return {"severity": "warning"} if policy.on_fail == "warn" else {}


def quality_rule(name: str, rule: Rule, lost: list[Loss]) -> dict[str, Any]:
    entry: dict[str, Any] = {"id" if re.fullmatch(r"[A-Za-z0-9_-]+", name) else "name": name}
    entry |= {"description": rule.description} if rule.description else {}
    own = {key: value for key, value in keys_of(rule).items() if key not in ("description", "on_fail")}
    if (tested := _as_sql(rule)) is None:
        lost.append(Loss(name, "ODCS has no such test, so this is a custom rule that only Rowgate runs."))
        return entry | {"type": "custom", "engine": OWN_PROPERTY, "implementation": own} | severity(rule)
    is_plain = rule.query and not (rule.where or rule.no_rows)
    return with_own_keys(entry | {"type": "sql"} | tested | severity(rule), {} if is_plain else own)


def exported_rule(entry: Mapping[str, Any], path: KeyPath) -> dict[str, Any] | None:
    """The rule that an entry was written from, unless someone has changed the entry since."""
    common = {
        "description": entry.get("description"),
        "on_fail": "warn" if entry.get("severity") == "warning" else "block",
    }
    if entry.get("type") == "custom" and entry.get("engine") == OWN_PROPERTY:
        keys = entry.get("implementation")
        return common | (keys if isinstance(keys, dict) else {"expect": keys})
    if not (own := own_keys(entry, path)) or entry.get("severity") not in (None, "warning", "error"):
        return None
    try:
        written = quality_rule("", Rule.model_validate(own), [])
    except ValidationError:
        return None
    same = all(_comparable(written.get(key)) == _comparable(entry.get(key)) for key in _DECIDING)
    return own | common if same else None


def _comparable(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_comparable, value))
    return float(value) if isinstance(value, Decimal) else value.strip() if isinstance(value, str) else value


def _as_sql(rule: Rule) -> dict[str, Any] | None:
    rows = "{object}" + (f" WHERE {_closed(rule.where)}" if rule.where else "")
    if rule.expect is None:
        return _query(rule, f"(SELECT * FROM {rows})" if rule.where else rows)
    expect = _closed(rule.expect)
    if rule.group_by:
        groups = f"FROM {rows} GROUP BY {', '.join(map(name_in_sql, rule.group_by))}"
        rows = f"(SELECT COUNT(*) AS n, CASE WHEN {expect} THEN 0 ELSE COUNT(*) END AS failed {groups}) AS judged"
        failed, covered = "SUM(failed)", "SUM(n)"
    elif has_aggregate(rule.expect):
        return {"query": f"SELECT CASE WHEN {expect} THEN 1 ELSE 0 END FROM {rows}", "mustBe": 1}
    else:
        failed, covered = f"SUM(CASE WHEN NOT {expect} THEN 1 ELSE 0 END)", "COUNT(*)"
    count = f"100.0 * {failed} / NULLIF({covered}, 0)" if rule.tolerance.percent else failed
    return {"query": f"SELECT COALESCE({count}, 0) FROM {rows}"} | threshold(rule.tolerance)


def _closed(sql: str) -> str:
    return f"({sql.strip()}\n)" if "--" in sql else f"({sql.strip()})"


def _query(rule: Rule, rows: str) -> dict[str, Any] | None:
    query = with_table_replaced((rule.query or "").strip().rstrip(";"), ["this"], rows, always_alias=bool(rule.where))
    if re.search(r"(?i)\b(?:from|join)\s+this\b", query) or rule.all_true or rule.within:
        return None
    if rule.no_rows:
        return {"query": f"SELECT COUNT(*) FROM {_closed(query)} AS found", "mustBe": 0}
    if rule.equals is not None:
        equals = Decimal(rule.equals) if _is_number(rule.equals) and isinstance(rule.equals, str) else rule.equals
        return {"query": query, "mustNotBe" if rule.negate else "mustBe": equals}
    if not all(map(_is_number, rule.bounds.values())):
        return None
    ends = [Decimal(str(bound)) for bound in rule.bounds.values()]
    if list(rule.bounds) == ["exclusive_minimum", "exclusive_maximum"] and ends[0] < ends[1]:
        return {"query": query, "mustNotBeBetween" if rule.negate else "mustBeBetween": ends}
    return (
        {"query": query, _OPERATORS[next(iter(rule.bounds))]: ends[0]} if len(ends) == 1 and not rule.negate else None
    )


def _is_number(value: Any) -> bool:
    return not isinstance(value, bool) and bool(re.fullmatch(NUMBER_SYNTAX, str(value)))

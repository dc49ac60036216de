"""Quarantines that version 0.1.0 wrote stay usable."""

from stored_formats.cases import PARTITION_CITY, Order

import rowgate as rg


def test_check_of_stored_quarantine_reads_every_row(quarantine_copy):
    case = quarantine_copy.case
    expected_amounts = sorted(order.amount for order in case.stored_orders if order.amount < 0)

    (table,) = rg.check(quarantine_copy.quarantine, case.contract).tables

    failed_checks = [check for check in table.checks if check.status != "passed"]
    assert table.rows == len(expected_amounts)
    assert [check.id for check in failed_checks] == ["amount.minimum"]
    assert sorted(int(sample.value) for sample in failed_checks[0].samples) == expected_amounts


def test_publish_of_corrected_stored_quarantine_appends_its_rows(quarantine_copy):
    case = quarantine_copy.case
    quarantine_copy.negate_quarantined_amounts()

    for city in sorted({order.city for order in case.stored_orders}):
        options = {"where": f"city = '{city}'", "partition": {"city": city}} if case.partitioned else {}
        rg.publish(quarantine_copy.quarantine, case.contract, to=quarantine_copy.destination, mode="append", **options)

    expected_orders = [order._replace(amount=abs(order.amount)) for order in case.stored_orders]
    assert quarantine_copy.read_destination() == expected_orders


def test_append_with_rejected_row_keeps_rows_of_stored_quarantine(quarantine_copy):
    valid_order = Order(id=8, city=PARTITION_CITY, amount=80, note="später")
    rejected_order = Order(id=9, city=PARTITION_CITY, amount=-90, note="déjà")

    quarantine_copy.append_orders([valid_order, rejected_order], run_id="run-2")

    earlier_orders = [order for order in quarantine_copy.case.stored_orders if order.amount < 0]
    assert quarantine_copy.read_quarantine() == [*earlier_orders, rejected_order]

import rowgate as rg


def checked(data, contract=None, **options):
    """The one table's report, also when some check could not run."""
    try:
        report = rg.check(data, contract, **{"samples": 1000, **options})
    except rg.CheckError as error:
        report = error.report
    (table,) = report.tables
    return table


def failures(table):
    """The rows of each check that did not pass or was not skipped."""
    return {
        check.id: [sample.row for sample in check.samples]
        for check in table.checks
        if check.status not in ("passed", "skipped")
    }


def statuses(table):
    return {check.id: check.status for check in table.checks if check.status != "passed"}

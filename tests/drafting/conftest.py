import pytest

import rowgate as rg


@pytest.fixture
def drafted(write):
    """Drafts a contract, and requires that the data passes it, both as it is and read back from its YAML."""

    def draft(data, **options):
        made = rg.infer(data, **options)
        for contract in (made, write("drafted.yaml", made.to_yaml())):
            report = rg.check(data, contract, table=options.get("table"))
            assert report.status == "passed", f"{made.to_yaml()}\n{report}"
        return made

    return draft

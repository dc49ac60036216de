"""The cases and the random tests that every database passes, in turns with ANSI settings and contrary ones.

Spark takes long to parse random rules, so only a part of the seeds run. ROWGATE_THOROUGH=1 runs everything both ways.
"""

import os
import zlib

import pytest
import warehouses
from databases import test_against_polars as against_polars
from databases.test_against_polars import test_no_letter_changes_case_in_another_way  # noqa: F401
from databases.test_meanings_in_sql import test_the_same_verdict  # noqa: F401

THOROUGH = bool(os.environ.get("ROWGATE_THOROUGH"))


@pytest.fixture(params=[0, 1] if THOROUGH else [0])
def database(request, spark, contrary, tmp_path):
    turn = zlib.crc32(request.node.name.replace(f"[{request.param}-", "").encode()) + request.param
    return warehouses.Spark([spark, contrary][turn % 2], tmp_path)


def some(test, *usual):
    """The same test, for the usual ones of its seeds."""
    (mark,) = test.pytestmark

    @pytest.mark.parametrize("seed", mark.args[1] if THOROUGH else usual)
    def run(database, seed):
        test(database, seed)

    return run


test_row_rules = some(against_polars.test_row_rules_fail_the_same_rows, 1)
test_aggregates = some(against_polars.test_aggregates_observe_the_same_values, 1, 41)
test_contracts = some(against_polars.test_contracts_give_the_same_counts, 1, 2)
test_patterns = some(against_polars.test_patterns_match_the_same_texts, 0)

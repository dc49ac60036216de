"""Sizes past which Rowgate refuses, so that hostile or broken input cannot exhaust the machine."""

CELL_CHARACTERS = 32 * 2**20
LINE_BYTES = 128 * 2**20
COLUMNS = 20_000
NESTING = 100

# An archive may always grow to the floor, and beyond it up to the ratio.
UNPACKED_FLOOR_BYTES = 2**30
UNPACKED_RATIO = 200

DOCUMENT_NODES = 1_000_000
RULE_NODES = 50_000

# The distinct keys that travel when a foreign key's two tables are not in one database.
KEYS_FROM_A_DATABASE = 10_000_000
KEYS_TO_A_DATABASE = 100_000
COMPOSITE_KEYS_TO_A_DATABASE = 2_000
WORKBOOK_ROWS, WORKBOOK_CELLS = 100_000, 1_500_000  # of one table, and of the whole workbook

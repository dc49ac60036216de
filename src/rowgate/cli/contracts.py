"""The commands that work on contracts alone: convert, diff and schema."""

import argparse
import sys
from typing import Any

import rowgate
from rowgate.cli.outputs import print_out

_CONVERT_HELP = """\
examples:
  rowgate convert orders.rowgate.yaml --to odcs > orders.odcs.yaml
  rowgate convert datapackage.json --table orders --to rowgate
  rowgate convert models:Order --to jsonschema

What the format cannot hold is listed on standard error."""
_DIFF_HELP = """\
examples:
  rowgate diff old.rowgate.yaml orders.rowgate.yaml
  rowgate diff origin/main:orders.odcs.yaml orders.odcs.yaml --format markdown

exit codes: 0 nothing breaks, 1 a change can reject data or break readers, 2 could not compare"""
_ANY_FORMAT = "a contract in any format, module:Class, or REF:path for a file as it is in git"


def add_commands(commands: Any) -> None:
    convert = commands.add_parser(
        "convert",
        help="write a contract in another format",
        description="Print a contract in another format.",
        epilog=_CONVERT_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    convert.set_defaults(command=_convert)
    convert.add_argument("contract", metavar="CONTRACT", help=_ANY_FORMAT)
    convert.add_argument("--to", required=True, choices=("rowgate", "odcs", "tableschema", "jsonschema"))
    convert.add_argument("--table", metavar="NAME", help="the one table to convert, if it describes several")
    convert.add_argument("--server", metavar="NAME", help="the server of an ODCS contract that becomes the `source`")
    convert.add_argument("-o", "--output", metavar="FILE", help="write this file, which must not exist")

    diff = commands.add_parser(
        "diff",
        help="find the breaking changes between two contracts",
        description="Say which changes can reject data that passed before, and which can break readers.",
        epilog=_DIFF_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    diff.set_defaults(command=_diff)
    diff.add_argument("old", metavar="OLD", help=_ANY_FORMAT)
    diff.add_argument("new", metavar="NEW", help="the same")
    diff.add_argument("--table", metavar="NAME", help="the one table to compare, if they describe several")
    diff.add_argument("--format", choices=("text", "markdown", "json"), default="text")

    schema = commands.add_parser("schema", help="print the JSON Schema of contract files, for editors")
    schema.set_defaults(command=_schema)


def _convert(options: argparse.Namespace) -> int:
    from rowgate.escaping import as_text
    from rowgate.outputs.files import write

    converted = rowgate.convert(options.contract, options.to, table=options.table, server=options.server)
    if options.output:
        write(options.output, converted.text.encode(), "xb")
    else:
        print_out(converted.text.removesuffix("\n"))
    for sentence in converted.lost:
        print(f"rowgate: {as_text(sentence)}", file=sys.stderr)
    return 0


def _diff(options: argparse.Namespace) -> int:
    diff = rowgate.diff(options.old, options.new, table=options.table)
    print_out({"text": diff.__str__, "markdown": diff.to_markdown, "json": diff.to_json}[options.format]())
    return 0 if diff.ok else 1


def _schema(options: argparse.Namespace) -> int:
    import json

    from rowgate.contract.editor_schema import editor_schema

    print_out(json.dumps(editor_schema(), indent=2))
    return 0

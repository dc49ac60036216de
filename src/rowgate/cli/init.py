"""The `rowgate init` command."""

import argparse
import os
import re
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import rowgate
from rowgate.cli.outputs import print_out
from rowgate.errors import RowgateError

_HELP = """\
examples:
  rowgate init orders.csv
  rowgate init orders.csv -o orders.rowgate.yaml        then `rowgate check` needs no arguments
  rowgate init export.csv --read encoding=cp1252
  rowgate init postgresql://db.example.com/shop --table mart.orders

exit codes: 0 drafted, 2 could not read or write"""
_LISTS = ("header_row", "skip_rows", "item_keys")


def add_init(commands: Any) -> None:
    init = commands.add_parser(
        "init",
        help="draft a contract from data",
        description="Read all the data, and print a contract that it passes.",
        epilog=_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    init.set_defaults(command=_init)
    add = init.add_argument
    add("data", metavar="DATA", help="a file, folder, glob, URL or database URL; - for standard input")
    add("-o", "--output", metavar="FILE", help="write the contract to this new file")
    add("--table", metavar="NAME", help="the table of a database")
    add("--query", metavar="SQL", help="a SELECT, or a .sql file, that gives the rows in a database")
    add("--name", metavar="NAME", help="the contract's name (default: the file's or the table's)")
    settings = {"metavar": "NAME=VALUE", "type": _setting, "action": "append", "default": []}
    add("--read", **settings, help="a key of the contract's read section, such as encoding, sheet or header_row")
    add("--timeout", metavar="SECONDS", type=float, help="stop if the database takes longer than this in all")
    add("--storage-option", **settings, help="a setting for s3://, gs:// and az:// URLs, such as endpoint_url")


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError("write a name, = and a value, like encoding=cp1252")
    return name, value.strip("[]").split(",") if name in _LISTS and "," in value else value


def _init(options: argparse.Namespace) -> int:
    from rowgate.outputs.progress import progress_bar

    output = None if options.output in (None, "-") else Path(options.output)
    if output and os.path.lexists(output):
        raise _exists(output)
    if output and not os.path.isdir(output.parent):
        raise RowgateError(f"Cannot write {output}: there is no folder {output.parent}.")
    with progress_bar() if sys.stderr.isatty() else nullcontext() as progress:
        draft = rowgate.infer(
            options.data,
            table=options.table,
            query=options.query,
            name=options.name or (options.table if output else None),  # beside `source`, it picks the table
            read=dict(options.read),
            timeout=options.timeout,
            storage_options=dict(options.storage_option),
            progress=progress,
        )
    if output is None:
        print_out(draft.to_yaml().removesuffix("\n"))
        return 0
    picks_rows = options.query is not None or options.table not in (None, draft.name)
    source = None if picks_rows else _source(options.data, output.parent)
    _create(output, draft.model_copy(update={"source": source}).to_yaml())
    command = f"rowgate check {'' if source else 'DATA -c '}{shlex.quote(str(output))}"
    print(f"Wrote {output}. Read it through, then run: {command}", file=sys.stderr)
    return 0


def _source(data: str, folder: Path) -> str | None:
    """The data as a contract in `folder` names it, without credentials. None if it cannot be read again."""
    from rowgate.access import is_url, without_secrets
    from rowgate.databases.urls import DatabaseUrl, is_database

    def relative(path: str | Path) -> str:
        # Links are resolved in the folders, since `..` leads out of where a link points.
        target = Path(path).parent.resolve() / Path(path).name
        return Path(os.path.relpath(target, folder.resolve())).as_posix()

    if is_database(data):
        url = DatabaseUrl.parse(data)
        if url.is_file:
            return f"{url.system}:///{relative(url.file)}"
        return str(url).replace("://", f"://{url.user}@", 1) if re.fullmatch(r"[\w.-]+", url.user) else str(url)
    if is_url(data):
        return without_secrets(data)
    is_stream = data == "-" or data.startswith("/dev/") or (os.path.exists(data) and Path(data).is_fifo())
    return None if is_stream else relative(data)


def _create(path: Path, text: str) -> None:
    content = text.encode(errors="backslashreplace")
    try:
        file = path.open("xb")
    except FileExistsError:
        raise _exists(path) from None
    except OSError as error:
        raise RowgateError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file:
            file.write(content)
    except OSError as error:
        path.unlink()  # half a contract would check half the table
        raise RowgateError(f"Cannot write {path}: {error.strerror}.") from None


def _exists(path: Path) -> RowgateError:
    return RowgateError(f"{path} exists, and init never writes over a file. Remove it, or choose another name.")

"""The `rowgate` command."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import rowgate
from rowgate.cli.checking import EXIT_CODES, add_check, add_publish, add_report
from rowgate.cli.contracts import add_commands
from rowgate.cli.init import add_init
from rowgate.errors import RowgateError
from rowgate.escaping import as_text


def program() -> int:
    """The command as a process of its own, where collecting garbage would take a tenth of a short run."""
    gc.set_threshold(200_000)
    exit_code = main()
    gc.freeze()
    return exit_code


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        exit_code: int = options.command(options)
    except KeyboardInterrupt:
        return 130
    except RowgateError as error:
        return _complain(str(error))
    except BaseException as error:
        if os.environ.get("ROWGATE_DEBUG") or isinstance(error, SystemExit):
            raise
        # Its text may quote the data. Python's own exit code would claim that the data failed.
        return _complain(f"Rowgate stopped on an unexpected {type(error).__name__}. Set ROWGATE_DEBUG=1 to see where.")
    return exit_code


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse quotes an invalid argument, which may be a misplaced URL."""
        from rowgate.cli.mistakes import mask_credentials

        super().error(mask_credentials(message))


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="rowgate", description="Check tables against a contract.")
    parser.add_argument("--version", action="version", version=f"rowgate {rowgate.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command_name")
    for add in (add_check, add_publish, add_init, add_report, add_commands):
        add(commands)
    if not arguments:
        parser.exit(EXIT_CODES["error"], parser.format_help())
    if arguments[0] == "validate":
        parser.exit(_complain('There is no command "validate". Use rowgate check.'))
    options, surplus = parser.parse_known_args(arguments)
    if surplus:
        from rowgate.cli.mistakes import about_surplus

        parser.exit(_complain(about_surplus(surplus, arguments, commands.choices[options.command_name])))
    return options


def _complain(message: str) -> int:
    for line in message.split("\n"):
        print(f"rowgate: {as_text(line)}", file=sys.stderr)
    return EXIT_CODES["error"]

"""What to say about arguments that a command does not take."""

import argparse
import re
from collections.abc import Sequence

from rowgate.access import without_secrets
from rowgate.credentials import may_contain_credentials
from rowgate.wording import MASK, quote, suggestion

# What frictionless and habit call Rowgate's options.
_OTHER_NAMES = {
    "--json": "--format json",
    "--limit-errors": "--samples N",
    "--name": "--table NAME",
    "--schema": "--contract FILE",
    "--sheet": "--read sheet=NAME",
    "--trusted": "--trust",
}


def about_surplus(surplus: Sequence[str], arguments: Sequence[str], command: argparse.ArgumentParser) -> str:
    """No option's value is repeated, since it may be a password."""
    known = set(re.findall(r"--[a-z-]+", command.format_help()))
    if option := next((word.partition("=")[0] for word in surplus if re.match(r"--?[^\W\d]", word)), None):
        if (own := _OTHER_NAMES.get(option)) and own.split()[0] in known:
            advice = f" Use {own}."
        elif option == "--sheet":
            advice = " Name it in the contract, like read: {sheet: NAME}."
        else:
            advice = suggestion(option, known) or f" See {command.prog} --help."
        return f"There is no option {option}.{advice}"
    if "--quarantine" in arguments[:-1] and arguments[arguments.index("--quarantine") + 1] in surplus:
        return "--quarantine takes no value. To say where the rows go, use --quarantine-to."
    advice = "Put quotes around a name with spaces, and around a glob."
    if "--contract" in known:
        advice += " Name a contract with -c, and an output's file like --format junit=FILE."
    return f"{quote(without_secrets(surplus[0]))} is one argument too many. {advice}"


def mask_credentials(message: str) -> str:
    """Return `message` up to its first quoted value, and a mask, if the rest may contain credentials."""
    match = re.search(r"""(?<=: )['"]""", message)
    value_start = match.start() if match else 0
    return message[:value_start] + MASK if may_contain_credentials(message[value_start:]) else message

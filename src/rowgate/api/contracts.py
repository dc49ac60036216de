"""The functions that Python users call on contracts alone."""

from rowgate.comparing import compare
from rowgate.comparing.changes import Diff
from rowgate.errors import ContractError
from rowgate.loaders import ContractLike, odcs_of
from rowgate.loaders.described import described
from rowgate.wording import listing, quote
from rowgate.writers import FORMATS, Converted, write


def convert(contract: ContractLike, to: str, *, table: str | None = None, server: str | None = None) -> Converted:
    """A contract's `text` in another format, and what is `lost` by that.

    Args:
        contract: Whatever `load` takes, or "REF:path" for a file as it is in git.
        to: "rowgate", "odcs", "tableschema" or "jsonschema".
        table: The one table to convert. Only ODCS can hold several.
        server: The server of an ODCS contract that becomes the `source`.
    """
    if to not in FORMATS:
        raise ContractError(f"A contract converts to {', '.join(FORMATS)}, and not to {quote(to)}.")
    contracts = described(contract, table, server)
    if len(contracts) > 1 and to != "odcs":
        names = listing(quote(each.name) for each in contracts)
        raise ContractError(f"Name the table to convert, with --table or table=. The tables are: {names}.")
    odcs = odcs_of(contracts[0])
    if odcs and odcs.document and to == "odcs" and len(contracts) == len(odcs.contracts) and server is None:
        return Converted(odcs.document.text)
    converted = write(contracts, to)
    if odcs and odcs.variables and to != "odcs":
        stay = f"{listing(odcs.variables)}: Only ODCS has variables. They are now plain text."
        return Converted(converted.text, (*converted.lost, stay))
    return converted


def diff(old: ContractLike, new: ContractLike, *, table: str | None = None) -> Diff:
    """The changes from one contract to another, in any formats. `ok` is false if one can break something.

    Each may be "REF:path", for a file as it is in git. `table` picks one, where they describe several.
    """
    return compare(described(old, table), described(new, table))

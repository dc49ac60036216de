"""Recognises text that may contain a password, so that no message or report shows it."""

import os
import re

from rowgate.errors import ContractError

URL_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_CONNECTION_STRING = re.compile(r"""(?i)\Ajdbc:|(?:\A|[\s;"'])(?:password|pwd)\s*=""")
# In order: user:password@host, //token@host, a query after a scheme, and a password parameter.
_URL_CREDENTIALS = re.compile(r"(?is)\A[^:]*:.*@|//[^/]*@|\A[^:]*:/.*\?[\w-]+=|[?&](?:password|pwd)=")
# It starts with ./, ../, / or a drive, and has no scheme further on.
_EXPLICIT_PATH = re.compile(r"(?s)(?:\.{0,2}/(?!/)|[A-Za-z]:[\\/])(?!.*:/).*")


def may_contain_credentials(text: str) -> bool:
    """Whether `text` has a part of a URL or a connection string that can be secret, however it is mistyped."""
    if os.path.exists(text):
        return False
    if _CONNECTION_STRING.search(text):
        return True
    return not _EXPLICIT_PATH.fullmatch(text) and _URL_CREDENTIALS.search(text) is not None


def require_no_login(text: object, *, allows_url: bool = True) -> None:
    """Reject a path or a name that may contain credentials, before a message or a report can show it.

    With `allows_url`, a well-formed URL passes, because its parser keeps the credentials out of every output.
    """
    if not isinstance(text, str | os.PathLike):
        return
    text = os.fsdecode(text)
    if allows_url and URL_SCHEME.match(text) and not _CONNECTION_STRING.search(text):
        return
    if may_contain_credentials(text):
        raise ContractError(
            "A path or a name looks like a mistyped or misplaced URL, and is not shown because it may contain a"
            " password. Name a database by a URL, like postgresql://user@host/name, without quotes or spaces."
            " If it is a path, start it with ./"
        )

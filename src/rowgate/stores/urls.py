"""The URL of an object, of a folder of objects, or of a glob."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from rowgate.errors import ContractError

_CLOUDS = {
    **dict.fromkeys(("s3", "s3a"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gcs"),
    **dict.fromkeys(("az", "abfs", "abfss", "wasb", "wasbs"), "azure"),
}
_SCHEME = re.compile(rf"({'|'.join(_CLOUDS)})://", re.IGNORECASE)
_PLAIN = re.compile(r"([\w.-]+)(?:@(\w+\.(?:dfs|blob)\.[\w.-]+))?(?:/((?:(?!\?[\w-]+=)[^\0])*))?")
WILDCARD = re.compile(r"[*?[]")


def is_object(reference: object) -> bool:
    return isinstance(reference, str) and bool(_SCHEME.match(reference))


def is_plain_object(reference: str) -> bool:
    """Whether it is an object's URL without a login or a query."""
    return bool((scheme := _SCHEME.match(reference)) and _PLAIN.fullmatch(reference, scheme.end()))


@dataclass(frozen=True)
class ObjectUrl:
    scheme: str
    bucket: str
    key: str  # as the store has it: nothing in it is escaped
    host: str = ""  # an Azure account's

    @classmethod
    def parse(cls, text: str) -> ObjectUrl:
        scheme, _, rest = text.partition("://")
        if not (parts := _PLAIN.fullmatch(rest)):
            raise ContractError(f"Write the URL like {scheme}://bucket/path. Credentials go in the storage options.")
        return cls(scheme.lower(), parts[1], (parts[3] or "").rstrip("/"), parts[2] or "")

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}{'@' * bool(self.host)}{self.host}/{self.key}".removesuffix("/")

    @property
    def cloud(self) -> str:
        return _CLOUDS[self.scheme]

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def as_folder(self) -> str:
        """What the keys below it start with."""
        return f"{self.key}/" if self.key else ""

    @property
    def parent(self) -> ObjectUrl:
        return self.at(self.key.rpartition("/")[0])

    def at(self, key: str) -> ObjectUrl:
        return replace(self, key=key)

    def with_name(self, name: str) -> ObjectUrl:
        return self.at(self.key.removesuffix(self.name) + name)

    def matches(self, key: str) -> bool:
        """As a glob does on a disk: `*` stays within a folder, `**` does not, and neither finds hidden names."""
        names, reached = key.split("/"), {0}
        for pattern in re.sub(r"(?<![^/])\*\*\Z", "**/*", self.key).split("/"):
            if pattern == "**":
                for at in range(min(reached), len(names)):
                    reached |= {at + 1} if at in reached and not names[at].startswith(".") else set()
                continue
            visible = (at for at in reached if at < len(names) and names[at].startswith(".") <= pattern.startswith("."))
            if not (reached := {at + 1 for at in visible if fnmatchcase(names[at], pattern)}):
                return False
        return len(names) in reached

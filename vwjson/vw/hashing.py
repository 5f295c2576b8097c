"""The options that determine a feature's index."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypedDict

from vwjson.core._core import hash_text
from vwjson.errors import escape_unprintable, public


@public
class Hashing(NamedTuple):
    """The options that determine a feature's index, with the names and defaults of VW's flags.

    >>> vwjson.parse("{}", vw_args="-b 20 --chain_hash").hashing
    Hashing(bits=20, hash_seed=0, hash='strings', chain_hash=True)
    """

    bits: int = 18
    hash_seed: int = 0
    hash: Literal["strings", "all"] = "strings"
    chain_hash: bool = False

    def namespace_hash(self, name: str | bytes) -> int:
        """Return a namespace's value in `Batch.namespace_hashes`. The default namespace is " ".

        >>> vwjson.Hashing().namespace_hash("ns")
        3567900184
        """
        encoded = name.encode() if isinstance(name, str) else name
        return hash_text(encoded, self.hash_seed, self.hash == "strings")


class HashingOptions(TypedDict, total=False):
    """Some of the fields of `Hashing`, as keyword arguments."""

    bits: int
    hash_seed: int
    hash: Literal["strings", "all"]
    chain_hash: bool


def format_hashing_flags(hashing: Hashing, field_names: Iterable[str]) -> list[str]:
    """Return the VW arguments that set the named fields of `hashing`."""
    arguments_by_field = {
        "bits": ["-b", str(hashing.bits)],
        "hash": ["--hash", hashing.hash],
        "hash_seed": ["--hash_seed", str(hashing.hash_seed)],
        "chain_hash": ["--chain_hash"] if hashing.chain_hash else [],
    }
    return [argument for name in field_names for argument in arguments_by_field[name]]


def check_hashing_matches(hashing: Hashing, expected: Mapping[str, object], subject: str) -> None:
    """Raise ValueError if a field differs from `expected`. `subject` names the hashed data."""
    for name, expected_value in expected.items():
        actual_value = getattr(hashing, name)
        if actual_value != expected_value:
            message = f"{subject} was hashed with {name}={actual_value!r}, not {expected_value!r}"
            raise ValueError(escape_unprintable(message))

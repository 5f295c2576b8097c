"""The values of `--where` and `--exclude`, from the command line or from files."""

import os
import re

from vwjson.cli.arguments import split_list

_COLUMN_SEPARATOR = re.compile(r"[,;\t]")
_QUOTED_VALUE = re.compile(r'"(?:[^"]|"")*"')


def parse_value_lists(flag: str, assignments: list[str]) -> dict[str, list[str]]:
    """Parse each "NAME=A,B" or "NAME=@FILE". The values of a repeated name are combined."""
    values_by_name: dict[str, list[str]] = {}
    first_spellings: dict[str, str] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not (name and text):
            raise ValueError(
                f"{flag} must have the form NAME=A,B or NAME=@FILE, got {assignment!r}"
            )
        name = first_spellings.setdefault(name.lower().replace("|", "."), name)
        values = values_by_name.setdefault(name, [])
        if text.startswith("@@"):
            values += split_list(text[1:])
        elif text.startswith("@"):
            values += _read_value_file(text[1:])
        else:
            values += split_list(text)
    return values_by_name


def _read_value_file(path: str) -> list[str]:
    """Read one value from each line that is not blank. It may be quoted, as in CSV."""
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except UnicodeDecodeError:
        raise ValueError(f"{path}: expected UTF-8 text; save the file as UTF-8") from None
    values = []
    for line_number, line in enumerate(lines, start=1):
        if "\0" in line:
            raise ValueError(f"{path}:{line_number}: expected UTF-8 text, found a NUL byte")
        if _QUOTED_VALUE.fullmatch(line):
            values.append(line[1:-1].replace('""', '"'))
        elif separator := _COLUMN_SEPARATOR.search(line):
            # Taking such a line as one value would silently match no event.
            raise ValueError(
                f"{path}:{line_number}: expected one value on each line, found {separator[0]!r}; "
                "put a value that contains it in double quotes"
            )
        elif line:
            values.append(line)
    return values

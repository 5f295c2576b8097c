"""Each included file of the core uses only names that earlier files define."""

import re

from tests.support.paths import REPOSITORY_ROOT

CORE_DIRECTORY = REPOSITORY_ROOT / "vwjson/core"


def read_code_without_strings(included_file):
    """Return the source of a core file without its string literals and comments."""
    text = (CORE_DIRECTORY / included_file).read_text("utf-8")
    return re.sub(
        r'""".*?"""|c\'\\?.\'|"(?:\\.|[^"\n])*"|\'[^\'\n]*\'|#[^\n]*', "", text, flags=re.S
    )


def find_defined_names(code):
    """Return the names of the functions, types and constants that `code` defines."""
    functions = re.findall(r"^(?:cp?def|def) [^(=\n]*?(\w+)\(", code, re.M)
    types = re.findall(r"^c(?:type)?def (?:struct|class|enum) (\w+):", code, re.M)
    enums = "".join(re.findall(r"^cdef enum.*:\n((?:    .*\n)+)", code, re.M))
    return {*functions, *types, *re.findall(r"^    (\w+)", enums, re.M)}


def test_core_file_uses_only_names_from_earlier_files():
    included_files = re.findall(
        r'^include "(.*)"', (CORE_DIRECTORY / "_core.pyx").read_text(), re.M
    )
    assert {CORE_DIRECTORY / included_file for included_file in included_files} == set(
        CORE_DIRECTORY.glob("*/*.pyx")
    )
    later_names = set()
    forward_references = {}
    for included_file in reversed(included_files):
        code = read_code_without_strings(included_file)
        # Match calls and capitalized names. Any other identifier may be a local variable.
        used_names = set(re.findall(r"(?<![.\w])(?<!def )([A-Z]\w*|\w+(?=\())", code))
        if names := used_names & later_names - find_defined_names(code):
            forward_references[included_file] = names
        later_names |= find_defined_names(code)
    assert forward_references == {}
    assert len(later_names) > 500

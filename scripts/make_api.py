"""Generate docs/reference/api.md from the docstrings.

`make docs` runs this script, and a test checks that the page is up to date.
"""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import vwjson

PAGE_PATH = Path(__file__).parent.parent / "docs/reference/api.md"
PRIVATE_MARKER = ":meta private:"
INTRODUCTION = """# API reference

This page is generated from the docstrings, which also contain examples: see `help(vwjson.read)`.
The [glossary](glossary.md) defines its terms, and `vwjson COMMAND --help` lists a command's flags.
"""
SECTIONS = {
    "Reading": "read iter_batches parse ReadOptions Records Select Format Hashing ParseError",
    "A batch": "Batch Labels Role Ragged Texts Maps Event Example",
    "Training": "TorchDataset Bags sklearn.Hasher dask.read_batches",
    "Writing": "convert Converted stream_arrow migrate Report FileReport",
    "Inspecting": "stats Stats StatsRow FeatureStats FeatureRow validate Validated Finding",
    "Explaining": "explain Explanation Feature Name",
    "Models": "Model Weight Contribution",
    "Label types": "label_types register_label_type LabelType Field Kind Refers schema",
    "GATE": " ".join(f"gate.{name}" for name in vwjson.gate.__all__),
}


def format_docstring(api_object: object) -> str:
    """Return the docstring as Markdown, without its example."""
    text = inspect.cleandoc(api_object.__doc__).partition("\n\n>>>")[0]
    text = re.sub(r"\n {8,}", " ", text)
    text = re.sub(r"^    ([\w*]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^(Args|Attributes|Raises):$", r"*\1:*\n", text, flags=re.MULTILINE)


def format_parameters(api_object: object) -> str:
    """Return the parameter list with defaults, or "" for an object that users do not call."""
    is_called_by_users = inspect.isfunction(api_object) or "Args:" in api_object.__doc__
    if not is_called_by_users:
        return ""
    signature = inspect.signature(api_object, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return str(inspect.Signature(parameters))


def iter_public_members(api_class: type) -> Iterator[tuple[str, object]]:
    """Yield the documented methods and properties that `api_class` itself defines."""
    attributes = dict(vars(api_class))
    if api_class is vwjson.Batch:  # Its base class, which is not public, defines its columns.
        attributes = dict(vars(api_class.__bases__[0])) | attributes
    for name, attribute in attributes.items():
        member = getattr(attribute, "__func__", attribute)  # Unwrap class and static methods.
        if not (inspect.isfunction(member) or isinstance(member, property | cached_property)):
            continue
        if member.__doc__ and PRIVATE_MARKER not in member.__doc__ and not name.startswith("_"):
            yield name, member


def render_entry(name: str) -> Iterator[str]:
    """Yield the paragraphs that document `vwjson.<name>`."""
    api_object = attrgetter(name)(vwjson)
    yield f"### {name}"
    parameters = format_parameters(api_object)
    if parameters:
        yield f"`vwjson.{name}{parameters}`"
    yield format_docstring(api_object)
    if inspect.isclass(api_object):
        for member_name, member in iter_public_members(api_object):
            yield f"**`.{member_name}{format_parameters(member)}`** {format_docstring(member)}"


def render_page() -> str:
    paragraphs = [INTRODUCTION.rstrip()]
    for title, names in SECTIONS.items():
        paragraphs.append(f"## {title}")
        for name in names.split():
            paragraphs.extend(render_entry(name))
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")

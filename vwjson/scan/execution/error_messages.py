"""Error messages for bad lines. simdjson reports only that a line failed; this finds the cause."""

import json
import re
from contextlib import suppress
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from vwjson.core._core import MAX_DEPTH, find_json_path
from vwjson.core.config import JSON_FORMAT_TITLES
from vwjson.errors import format_json_path
from vwjson.labels.model import Role
from vwjson.labels.registry import label_types
from vwjson.scan.plan import InputFormat

_MAX_EXCERPT_LENGTH = 40  # How many characters of the input a message quotes.
_MAX_EXCERPT_BYTES = 8 * _MAX_EXCERPT_LENGTH  # How many bytes are decoded for an excerpt.
_DETECTION_LENGTH = 1000  # The prefix of a line from which its encoding and format are detected.
_COMMENT_PREFIXES = ("//", "/*", "#")
_SPECIAL_FIELDS = ("_examples", "_meta", "_skip", "_tag", "_text")
_COMPRESSION_HINT = "gz, zst, bz2 and xz are read"
_SIZE_LIMIT_HINT = "max_event_bytes= (--max-event-bytes) raises the limit"

# The description and the hint for each signature pattern.
_BINARY_FORMATS = {
    rb"PAR1": ("a Parquet file", 'its rows are read with format="records" (--format records)'),
    rb"ARROW1": ("an Arrow file", ""),
    rb"Obj\x01": ("an Avro file", ""),
    rb".\0{7}\d+\.\d+\.\d+\0c": ("a VW cache", "give the log that it was made from"),
    rb".\0{3}\d+\.\d+\.\d+\0": ("a VW model", ""),
    rb"PK\x03\x04|.{257}ustar": ("a zip or tar archive", "unpack it first"),
    rb"x[\x01\x9c\xda]": ("deflate's output", _COMPRESSION_HINT),
    rb"\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY": ("LZ4 or Snappy", _COMPRESSION_HINT),
}
_LEGACY_FIELD = re.compile(
    r"_(multi|slots|outcomes|skipLearn|label|labelIndex"
    r"|label_(ca|cost|probability|action|label|weight|initial))",
    re.IGNORECASE,
)
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_JSON_SCALAR = re.compile(rb'"(?:[^"\\]|\\.){0,200}"?|[^\s,\]}]{0,200}')
_JSON_ESCAPE = re.compile(
    rb"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(?P<lone_surrogate>u[dD][89a-fA-F]..)|.)"
)
_JSON_STRING_OR_CONSTANT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|(?P<constant>-?Infinity|NaN)')
_VW_TEXT_TOKEN = re.compile(rb"[^ \t\n|]*")
_VW_TEXT_LABEL = re.compile(rb"[^\n|']*")


class Diagnosis(NamedTuple):
    """The parts of a `ParseError`.

    Attributes:
        offset: The offset of the error in the event's text; None if it concerns the whole event.
        code: The error code, if it differs from the one that the core reported.
    """

    expected: str
    found: str
    hint: str = ""
    offset: int | None = None
    code: str | None = None


class LineError(NamedTuple):
    """A bad line, from the core. core/walk/error_codes.pyx explains `detail` and `limit`."""

    text: bytes
    code: str
    offset: int
    detail: str
    limit: int


def diagnose_line(error: LineError, format: InputFormat, max_event_bytes: int) -> Diagnosis:
    """Diagnose any error but a label type conflict, which involves more than one line."""
    text, code, offset, detail, limit = error
    describe_token = _describe_json_value if format.is_json else _describe_text_token
    match code:
        case "syntax" if not format.is_json:
            nul_offset = text.find(b"\0")
            return _diagnose_encoding(text) or Diagnosis("text", "a NUL byte", offset=nul_offset)
        case "syntax" if detail == "surrogate":
            return _diagnose_lone_surrogate(text, offset)
        case "syntax":
            return _diagnose_syntax(text)
        case "label":
            return _diagnose_text_label(error, format)
        case "depth":
            return _diagnose_depth()
        case "length":
            expected = f"an event of at most {max_event_bytes:,} bytes"
            return Diagnosis(expected, "a longer one", _SIZE_LIMIT_HINT)
        case "size":
            return Diagnosis(f"an event of at most {limit:,} {detail}", "more", _SIZE_LIMIT_HINT)
        case "format":
            return _diagnose_json_format(format.name, format.title, detail, offset)
        case "ambiguous":
            found = f"one that fits both {format.title} and {JSON_FORMAT_TITLES[detail]}"
            hint = f'name one: format="{format.name}" or "{detail}" (--format)'
            return Diagnosis("a line of one format", found, hint)
        case "lack":
            return Diagnosis(detail, "none", code="rule")
        case "field":
            return _diagnose_unknown_field(text, offset)
        case "range" | "position":
            first_index = 1 if code == "position" else 0
            expected = f"one of the {limit:,} {detail}, counted from {first_index}"
            return Diagnosis(expected, describe_token(text, offset), offset=offset)
        case "choice":
            hint = _suggest_closest_name(_read_name(text, offset), _extract_choices(detail))
            return Diagnosis(detail, describe_token(text, offset), hint, offset)
        case _:
            return Diagnosis(detail, describe_token(text, offset), offset=offset)


def diagnose_label_type_conflict(expected_type: str, origin: str, error: LineError) -> Diagnosis:
    """Diagnose a label that is not of `expected_type`. `origin` says where that type came from."""
    found_type = error.detail
    if {expected_type, found_type} == {"cb", "ccb"}:
        hint = 'label_type="ccb" (--label-type ccb) reads cb events with actions as ccb'
    else:
        hint = "a batch has one label type; migrate, stats and validate take several"
    expected = f"a {expected_type} label, {origin}"
    return Diagnosis(expected, f"a {found_type} label", hint, error.offset)


def diagnose_binary_file(prefix: bytes) -> Diagnosis | None:
    """Return a diagnosis if `prefix` has the signature of a known binary format."""
    for signature, (description, hint) in _BINARY_FORMATS.items():
        if re.match(signature, prefix, re.DOTALL):
            return Diagnosis("text", f"binary data: {description}", hint, code="binary")
    return None


def get_json_path(text: bytes, offset: int | None) -> str:
    """Return the JSON path to the byte at `offset`."""
    return format_path_segments(get_path_segments(text, offset))


def get_path_segments(text: bytes, offset: int | None) -> list[int | str]:
    """Return the keys and indices that lead to the byte at `offset`. Escapes are not decoded."""
    if offset is None:
        return []
    raw_segments, _ = find_json_path(text, offset)
    return [
        segment if isinstance(segment, int) else segment[1:-1].decode(errors="replace")
        for segment in raw_segments
    ]


def format_path_segments(segments: list[int | str]) -> str:
    return format_json_path(
        [segment if isinstance(segment, int) else _truncate_text(segment) for segment in segments]
    )


def _diagnose_text_label(error: LineError, format: InputFormat) -> Diagnosis:
    if format.is_json:
        found = _describe_json_value(error.text, error.offset)
    else:
        found = _describe_text_token(error.text, error.offset, _VW_TEXT_LABEL)
    expected_type = f"the type {error.detail}" if error.detail else "a known type"
    hint = "vw_args= (--vw-args) gives the learner, and its --named_labels if it has any"
    return Diagnosis(f"a VW text label of {expected_type}", found, hint, error.offset, code="rule")


def _diagnose_depth() -> Diagnosis:
    return Diagnosis(f"at most {MAX_DEPTH} levels of nesting", "more")


def _diagnose_json_format(
    expected_name: str, expected_title: str, found_name: str, offset: int
) -> Diagnosis:
    """Diagnose a line that is in the JSON format `found_name` and not in the expected one."""
    if found_name in JSON_FORMAT_TITLES:
        found_title = JSON_FORMAT_TITLES[found_name]
        hint = f'use format="{found_name}" (--format {found_name})'
        if expected_name == "dsjson" and found_name == "json":
            hint = f'a DSJSON line has a context "c", or is a late reward with an EventId; {hint}'
        elif expected_name == "ujson":
            hint += ", or vwjson migrate"
    else:
        found_title = "GATE's JSON"
        hint = "a GATE export needs --gate META"
    return Diagnosis(expected_title, f"what looks like {found_title}", hint, offset, code="format")


def _diagnose_unknown_field(text: bytes, offset: int) -> Diagnosis:
    name = _read_name(text, offset)
    if _LEGACY_FIELD.fullmatch(name):
        root = json.loads(text, parse_int=str)
        has_context = isinstance(root.get("c"), dict) and not {"_multi", "_label"} & root.keys()
        return _diagnose_json_format("ujson", "ujson", "dsjson" if has_context else "json", offset)
    known_names = [*_SPECIAL_FIELDS, *(f"_label_{type_name}" for type_name in label_types())]
    hint = _suggest_closest_name(name, known_names, min_similarity=0.75)
    if not hint:
        meta_name = _truncate_text(f"_meta{name}")
        hint = (
            f'as metadata it is "{meta_name}"; plain logs take format="records" (--format records)'
        )
    expected = "a feature, or one of _examples, _label_TYPE, _meta, _meta_X, _skip, _tag and _text"
    return Diagnosis(expected, _describe_json_value(text, offset), hint, offset)


def _diagnose_encoding(text: bytes) -> Diagnosis | None:
    """Return a diagnosis if `text` is not UTF-8 text."""
    prefix = text[:_DETECTION_LENGTH]
    if re.match(rb"\xff\xfe\0\0|\0\0\xfe\xff|([\s -~]\0\0\0){2}", prefix):
        return Diagnosis("UTF-8", "UTF-32", "save the file as UTF-8")
    if prefix.startswith((b"\xff\xfe", b"\xfe\xff")) or re.match(rb"([\s -~]\0){2}", prefix):
        return Diagnosis("UTF-8", "UTF-16", "save the file as UTF-8")
    if _CONTROL_BYTE.search(prefix) and not prefix.startswith((b'{"', b"[{")):
        return Diagnosis("text", "binary data", _COMPRESSION_HINT, code="binary")
    try:
        text.decode()
    except UnicodeDecodeError as error:
        is_truncated_json = error.end >= len(text) and text[0] in b"{["
        if not is_truncated_json:
            found = f"the byte 0x{text[error.start]:02x}"
            return Diagnosis("UTF-8", found, "is it Latin-1? Save the file as UTF-8", error.start)
    return None


def _diagnose_lone_surrogate(text: bytes, offset: int) -> Diagnosis:
    """Diagnose the first lone surrogate from `offset` on. Earlier ones may be in metadata."""
    escapes = chain(_JSON_ESCAPE.finditer(text, offset), _JSON_ESCAPE.finditer(text))
    escape = next(escape for escape in escapes if escape["lone_surrogate"])
    column = _get_column(text, escape.start())
    found = f"the lone surrogate {escape[0].decode()} at column {column}"
    return Diagnosis("Unicode text", found, "only metadata may contain one", escape.start())


def _diagnose_syntax(text: bytes) -> Diagnosis:
    """Diagnose text that is not valid JSON."""
    if encoding_diagnosis := _diagnose_encoding(text):
        return encoding_diagnosis
    decoded_text = text.decode(errors="ignore")  # It may be truncated inside a character.
    diagnosis = _diagnose_decoded_text(decoded_text)
    character_index = diagnosis.offset
    if character_index is None:
        return diagnosis
    column = character_index - decoded_text.rfind("\n", 0, character_index)
    return diagnosis._replace(
        found=f"{diagnosis.found} at column {column}",
        offset=len(decoded_text[:character_index].encode()),
    )


def _diagnose_decoded_text(text: str) -> Diagnosis:
    """Diagnose invalid JSON. The `offset` of the result is in characters, not bytes."""
    try:
        # The hooks discard every value, so that a huge line does not use many times its size.
        json.loads(text, parse_int=bool, parse_float=bool, object_pairs_hook=bool)
    except RecursionError:
        return _diagnose_depth()
    except json.JSONDecodeError as error:
        return _diagnose_non_json_format(text) or _diagnose_decode_error(text, error)
    for token in _JSON_STRING_OR_CONSTANT.finditer(text):
        if constant := token["constant"]:
            hint = 'a label or metadata can hold the string "NaN"' if constant == "NaN" else ""
            return Diagnosis("JSON", f"bare {constant}, which is not JSON,", hint, token.start())
    return Diagnosis("JSON", _quote_text(text))


def _diagnose_non_json_format(text: str) -> Diagnosis | None:
    """Return a diagnosis unless `text` resembles a JSON value or a fragment of one."""
    expected = "a JSON object"
    excerpt = _quote_text(text)
    if re.match(r"\[[^][{}]*\]\s*\w", text):
        return Diagnosis(expected, f"a line of a text log, {excerpt}", code="format")
    if text.startswith(("{", "[")) or re.match(r'"[^"]*"\s*:|[\]}]', text):
        return None
    prefix = text[:_DETECTION_LENGTH]
    if prefix.startswith(_COMMENT_PREFIXES):
        return Diagnosis(expected, f"a comment, {excerpt}", "JSON has no comments")
    if "|" in prefix:
        return Diagnosis(expected, f"VW text, {excerpt}", 'use format="vw" (--format vw)')
    if re.search(r"[,;\t]", prefix):
        return Diagnosis(expected, f"what looks like CSV, {excerpt}")
    return Diagnosis(expected, excerpt)


def _diagnose_decode_error(text: str, error: json.JSONDecodeError) -> Diagnosis:
    # `json` has no error codes, so this function, and no other, matches its message texts.
    index = error.pos
    if "trailing comma" in error.msg:  # `pos` is that of the comma: move to the next token.
        index = len(text) - len(text[index + 1 :].lstrip())
    if index == len(text) or error.msg.startswith("Unterminated"):
        hint = "is it cut off?"
        return Diagnosis("the rest of the event", "the end of the line", hint, len(text))
    next_text = text[index : index + 2 * _MAX_EXCERPT_LENGTH]
    excerpt = _quote_text(next_text)
    if next_text.startswith("'"):
        return Diagnosis("double quotes", "a single quote", "JSON has no single quotes", index)
    if next_text[0] in "]}" and text[:index].rstrip().endswith(","):
        return Diagnosis("another entry", "a trailing comma", "JSON allows none", index)
    if next_text.startswith(_COMMENT_PREFIXES):
        return Diagnosis("JSON", f"a comment, {excerpt},", "JSON has no comments", index)
    if error.msg == "Extra data" and text[index - 1] == "\r":
        return Diagnosis("LF or CRLF", "CR alone", "save the file with other line endings", index)
    if error.msg == "Extra data":
        hint = "put each event on a line of its own; a pretty-printed file opens with a lone {"
        return Diagnosis("the end of the line", excerpt, hint, index)
    if error.msg.startswith("Invalid"):
        return Diagnosis("a valid string", error.msg.lower().removesuffix(" at"), offset=index)
    expected_token = error.msg.removeprefix("Expecting ")
    return Diagnosis(f"a JSON {expected_token}", excerpt, offset=index)


def _extract_choices(rule: str) -> list[str]:
    """Return the label keys and role names that occur in the text of a validation rule."""
    names = {"type", *(role.name.lower() for role in Role)}
    for label_type in label_types().values():
        for field in label_type.fields:
            names.add(field.key)
            names.update(part.key for part in field.parts)
    return sorted(names.intersection(re.findall(r"\w+", rule)))


def _suggest_closest_name(name: str, known_names: list[str], min_similarity: float = 0.6) -> str:
    """Return a hint with the most similar known name, or "" if none is similar enough."""
    matches = get_close_matches(name, known_names, n=1, cutoff=min_similarity)
    return f'did you mean "{matches[0]}"?' if matches else ""


def _read_scalar(text: bytes, offset: int) -> str:
    """Return the source text of the JSON scalar at `offset`."""
    match = _JSON_SCALAR.match(text, offset)
    return match[0].decode(errors="replace") if match else ""


def _read_name(text: bytes, offset: int) -> str:
    """Return the JSON string at `offset`, without its quotes."""
    return _read_scalar(text, offset).strip('"')


def _describe_json_value(text: bytes, offset: int) -> str:
    """Describe the JSON key or value at `offset`, for `Diagnosis.found`."""
    if text[offset] not in b"{[":
        _, is_key = find_json_path(text, offset)
        scalar = _truncate_text(_read_scalar(text, offset))
        return f"the field {scalar}" if is_key else scalar
    excerpt = text[offset : offset + _MAX_EXCERPT_BYTES].decode(errors="replace")
    with suppress(ValueError):  # The value is longer than the excerpt.
        _, value_length = json.JSONDecoder().raw_decode(excerpt)
        excerpt = excerpt[:value_length]
    kind = "an object" if text[offset] == ord("{") else "an array"
    return f"{kind}, {_quote_text(' '.join(excerpt.split()))}"


def _describe_text_token(
    text: bytes, offset: int, pattern: re.Pattern[bytes] = _VW_TEXT_TOKEN
) -> str:
    """Describe the token of VW text at `offset` and its column, for `Diagnosis.found`."""
    if text[offset : offset + 1] == b"\r":
        return "CR alone"
    match = pattern.match(text[offset : offset + _MAX_EXCERPT_BYTES])
    token = match[0].decode(errors="replace").strip() if match else ""
    description = _quote_text(token) if token else "none"
    return f"{description} at column {_get_column(text, offset)}"


def _get_column(text: bytes, offset: int) -> int:
    """Return the 1-based column, in characters, of the byte at `offset`."""
    line_start = text.rfind(b"\n", 0, offset) + 1
    return len(text[line_start:offset].decode(errors="replace")) + 1


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_EXCERPT_LENGTH else text[:_MAX_EXCERPT_LENGTH] + "..."


def _quote_text(text: str) -> str:
    return f"`{_truncate_text(text)}`"

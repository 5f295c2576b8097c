"""The built-in input formats by name.

To add one, define its `Format` struct in the core and its class here. A format with settings of
its own, such as GATE's, needs no entry: the user passes an instance as `format=`.
"""

from typing import Literal

from vwjson.formats.base import Format
from vwjson.formats.json import Dsjson, LegacyJson, Ujson
from vwjson.formats.records.format import Records
from vwjson.formats.text import VwText

FormatName = Literal["ujson", "json", "dsjson", "vw", "records"]

_BUILTIN_FORMATS: tuple[Format, ...] = (Ujson(), LegacyJson(), Dsjson(), VwText(), Records())
FORMATS: dict[str, Format] = {format.name: format for format in _BUILTIN_FORMATS}

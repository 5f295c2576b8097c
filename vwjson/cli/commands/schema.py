"""`vwjson schema`."""

import json

from vwjson.cli.arguments import create_command_parser
from vwjson.cli.reporting import EXIT_SUCCESS
from vwjson.labels.schema import schema

_DESCRIPTION = "Print the JSON Schema (2020-12) of one ujson event."
_EXAMPLES = "vwjson schema > ujson.schema.json"


def main(argv: list[str]) -> int:
    create_command_parser("schema", _DESCRIPTION, _EXAMPLES).parse_args(argv)
    print(json.dumps(schema(), indent=2))
    return EXIT_SUCCESS

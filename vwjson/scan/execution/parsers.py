"""Creating the core's parsers, and reusing them between blocks."""

from collections import defaultdict
from dataclasses import replace

from vwjson.core._core import COMPILED_FORMATS, Parser
from vwjson.core.config import OutputMode, ParserConfig
from vwjson.labels.registry import get_registered_label_tables
from vwjson.scan.plan import InputFormat


def create_parser(config: ParserConfig, format: InputFormat) -> Parser:
    translator = None
    checker = None
    if config.selection:
        translator_config = replace(config, output_mode=OutputMode.UJSON, selection=None)
        translator = create_parser(translator_config, format)
    if config.output_mode is OutputMode.DSJSON:
        checker_config = replace(
            config,
            output_mode=OutputMode.COLUMNS,
            is_format_explicit=True,
            label_type=None,
            named_labels=(),
            keeps_features=True,
            keeps_meta=False,
            selection=None,
        )
        checker = Parser(checker_config, COMPILED_FORMATS["dsjson"], get_registered_label_tables())
    return Parser(
        config, format.compile(config), get_registered_label_tables(), translator, checker
    )


class ParserPool:
    """The idle parsers of one configuration. Any thread may acquire or release one."""

    def __init__(self, config: ParserConfig) -> None:
        self._config = config
        self._idle_parsers: defaultdict[InputFormat, list[Parser]] = defaultdict(list)

    def acquire(self, format: InputFormat) -> Parser:
        try:
            return self._idle_parsers[format].pop()
        except IndexError:
            return create_parser(self._config, format)

    def release(self, parser: Parser, format: InputFormat) -> None:
        self._idle_parsers[format].append(parser)

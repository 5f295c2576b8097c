"""Parsing of VW's command line."""

from vwjson.vw.command_line import CommandLine


def test_flags_are_passed_to_vw_verbatim():
    arguments = ["-q::", "--min_prediction", "-1", "--id=a b", "-q", "ab", "", "--l1", "1e-3"]
    flags = CommandLine.parse(arguments)
    assert flags.to_arguments() == arguments
    assert (flags.get_values("q"), flags.get_value("id", "")) == (["::", "ab", ""], "a b")

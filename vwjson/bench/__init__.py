"""Timing of vwjson against VW's parser, for `vwjson bench` and the suites in benchmarks/."""

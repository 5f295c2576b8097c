"""Speed and memory of vwjson against baselines. Run `python -m benchmarks --help`."""

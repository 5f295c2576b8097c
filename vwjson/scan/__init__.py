"""Plan, then execute: `planner.py` makes a `ScanPlan`, and `executor.py` parses its blocks."""

"""Directories that the tests read."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]

# Third-party sample data, which cannot be distributed with the repository and may be absent.
SHARED_DIRECTORY = REPOSITORY_ROOT.parent / "shared"

# One subdirectory for each release, with files that the release wrote.
FIXTURES_DIRECTORY = REPOSITORY_ROOT / "tests/compatibility/fixtures"

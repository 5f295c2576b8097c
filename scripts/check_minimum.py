"""Run the tests that use each library against the oldest release that pyproject.toml allows.

Those releases are installed in a temporary directory at the front of the import path, so the
environment is not modified.
"""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parent.parent

# pytest's -k matches these against the names of directories, files and tests, so the selection
# does not depend on which file contains a test.
KEYWORDS_BY_LIBRARY = {
    "adlfs": ["azure", "cloud"],
    "azure-storage-blob": ["azure", "cloud"],
    "dask": ["dask"],
    "fsspec": ["cloud", "http"],
    "gcsfs": ["gcs", "cloud"],
    "isal": ["gzip", "compression"],
    "matplotlib": ["chart"],
    "numpy": ["test_batch", "dense", "scipy"],
    "pyarrow": ["arrow", "parquet", "frames", "stored", "tables"],
    "s3fs": ["s3", "cloud"],
    "scikit-learn": ["sklearn", "gate_backend"],
    "scipy": ["scipy", "matrix", "sklearn"],
    "threadpoolctl": ["gate_backend"],
    "torch": ["torch"],
    "tqdm": ["progress"],
    "vowpalwabbit": ["test_bench", "vw_command"],
}
# These tests are slow, and make no library call that the others do not make.
EXCLUDED_KEYWORDS = ["benchmarks", "docs", "fuzz", "property", "test_threads"]


def read_minimum_versions() -> dict[str, str]:
    """Return the lower bound of each dependency of the package and of its user-facing extras."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = list(project["dependencies"])
    for extra, extra_requirements in project["optional-dependencies"].items():
        if extra != "bench":
            requirements += extra_requirements
    return {
        requirement.name: specifier.version
        for requirement in map(Requirement, requirements)
        for specifier in requirement.specifier
        if specifier.operator == ">="
    }


def build_keyword_expression(libraries: list[str]) -> str:
    """Return the argument of pytest's -k that selects the tests of `libraries`."""
    keywords = {keyword for library in libraries for keyword in KEYWORDS_BY_LIBRARY[library]}
    return f"({' or '.join(sorted(keywords))}) and not ({' or '.join(EXCLUDED_KEYWORDS)})"


def main() -> int:
    minimum_versions = read_minimum_versions()
    unknown_libraries = sorted(minimum_versions.keys() - KEYWORDS_BY_LIBRARY.keys())
    if unknown_libraries:
        sys.exit(f"KEYWORDS_BY_LIBRARY has no entry for {', '.join(unknown_libraries)}")

    # `make test` already covers a library whose installed version is its minimum version.
    libraries = [
        library
        for library, version in sorted(minimum_versions.items())
        if metadata.version(library) not in SpecifierSet(f"=={version}")
    ]
    if not libraries:
        print("Every library is installed at its minimum version.")
        return 0

    pins = [f"{library}=={minimum_versions[library]}" for library in libraries]
    print("Testing with", *pins, flush=True)
    with TemporaryDirectory() as directory:
        pip_command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip_command, "--target", directory, *pins], check=True)
        pytest_command = [sys.executable, "-m", "pytest", "--quiet"]
        pytest_command += ["--numprocesses", "auto", "--maxprocesses", "4"]
        pytest_command += ["-k", build_keyword_expression(libraries)]
        return subprocess.call(pytest_command, cwd=ROOT, env=os.environ | {"PYTHONPATH": directory})


if __name__ == "__main__":
    sys.exit(main())

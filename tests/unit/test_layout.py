"""The size of the package's directories."""

from tests.support.paths import REPOSITORY_ROOT

PACKAGE_DIRECTORY = REPOSITORY_ROOT / "vwjson"


def test_package_directories_have_few_modules():
    def list_modules(directory):
        return [path for path in directory.glob("*.py*") if path.stem != "__init__"]

    assert len(list_modules(PACKAGE_DIRECTORY)) < 10
    assert [
        path for path in PACKAGE_DIRECTORY.glob("**/[a-z]*/") if len(list_modules(path)) > 12
    ] == []

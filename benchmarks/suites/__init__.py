"""Each module here is a suite with the module's name.

A suite defines `run_suite(settings: Settings) -> Result`. The first line of its docstring is its
help text.
"""

import importlib
import pkgutil
from types import ModuleType


def list_suite_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def import_suite(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def get_suite_help(name: str) -> str:
    return (import_suite(name).__doc__ or "").partition("\n")[0]

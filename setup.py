"""Build the compiled core. The package metadata is in pyproject.toml."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_py import build_py

if sys.platform == "win32":
    COMPILER_FLAGS = ["/std:c++17", "/EHs"]
else:
    # Symbols are hidden so that this copy of simdjson shares no state with another in the process.
    # There is no -march, because the vector kernels are selected at run time.
    COMPILER_FLAGS = ["-std=c++17", "-fvisibility=hidden", "-fno-strict-aliasing"]
    # Cython's cold error paths push small functions over the compiler's inlining limit.
    COMPILER_FLAGS.append("-DCYTHON_INLINE=inline __attribute__((always_inline))")

core_extension = Extension(
    "vwjson.core._core",
    sources=["vwjson/core/_core.pyx", "vwjson/core/json/shim.cpp"],
    depends=[str(header) for header in Path("vwjson/core").glob("*/*.h")],
    # pysimdjson's wheel ships simdjson's source.
    include_dirs=[
        "vwjson/core",
        numpy.get_include(),
        *find_spec("simdjson").submodule_search_locations,
    ],
    extra_compile_args=COMPILER_FLAGS,
    language="c++",
)


class BuildWithSchemas(build_py):
    """Copies schemas/ into the built package."""

    def run(self):
        super().run()
        if not self.editable_mode:
            shutil.copytree("schemas", Path(self.build_lib, "vwjson/schemas"), dirs_exist_ok=True)


setup(
    ext_modules=cythonize([core_extension], build_dir="build"),
    cmdclass={"build_py": BuildWithSchemas},
)

"""The scripts that GATE runs, installed in the directory where it expects its PyTorch wrapper."""

import os
import shlex
import sys
from pathlib import Path

from vwjson.gate.linear import MODEL_SUFFIX
from vwjson.storage.atomic_write import create_file_exists_error, open_atomic_output

_WRAPPER_DIRECTORY = "FileJsonPyTorch"

# This is a script because `python -m` would import from the working directory, which holds the
# user's data.
_LAUNCHER = """\
import sys

from vwjson.cli import main

sys.exit(main(["gate", *sys.argv[1:]]))
"""
# GATE always sets PYTHON_BIN. Its default, which the scripts ignore, is "python", or on Windows
# the interpreter of a Miniconda in the home directory.
_POSIX_TEMPLATE = """\
#!/bin/sh
# Written by `vwjson gate install`.
{backup_command}python={python}
[ "${{PYTHON_BIN:-python}}" = python ] || python=$PYTHON_BIN
exec "$python" "$(dirname "$0")/run_vwjson.py" {action} "$@"
"""
_WINDOWS_TEMPLATE = """\
@echo off
rem Written by `vwjson gate install`.
setlocal DisableDelayedExpansion
{code_page_command}{backup_command}set "VWJSON_PYTHON={python}"
if "%PYTHON_BIN%"=="python" set "PYTHON_BIN="
if /i "%PYTHON_BIN%"=="%HOMEDRIVE%%HOMEPATH%\\Miniconda3\\python.exe" set "PYTHON_BIN="
if defined PYTHON_BIN set "VWJSON_PYTHON=%PYTHON_BIN%"
"%VWJSON_PYTHON%" "%~dp0run_vwjson.py" {action} %*
exit /b %ERRORLEVEL%
"""


def install(directory: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Make vwjson the backend of a GATE data directory. Return the directory of the scripts.

    >>> vwjson.gate.install("tagger").name
    'FileJsonPyTorch'
    """
    script_directory = Path(directory, _WRAPPER_DIRECTORY)
    scripts = {"run_vwjson.py": _LAUNCHER}
    for action in ("train", "apply"):
        scripts[f"{action}.sh"] = _render_posix_script(action)
        scripts[f"{action}.cmd"] = _render_windows_script(action)
    content_by_path = {
        script_directory / name: text.encode(errors="surrogateescape")
        for name, text in scripts.items()
    }
    if not overwrite:
        conflicting_paths = [
            path
            for path, content in content_by_path.items()
            if path.exists() and path.read_bytes() != content
        ]
        if conflicting_paths:
            raise create_file_exists_error(str(conflicting_paths[0]))
    for path, content in content_by_path.items():
        with open_atomic_output(str(path), overwrite=True) as file:
            file.write(content)
        if path.suffix == ".sh":
            _make_executable(path)
    return script_directory


def _make_executable(path: Path) -> None:
    """Grant execute permission to everyone who has read permission."""
    mode = path.stat().st_mode
    path.chmod(mode | (mode & 0o444) >> 2)


def _render_posix_script(action: str) -> str:
    backup_command = ""
    if action == "train":
        # GATE may ignore a failure and apply the model that it finds. The script therefore renames
        # the old model first, which works even if Python then fails to start.
        model_path = f'"$2{MODEL_SUFFIX}"'
        backup_command = f"[ ! -e {model_path} ] || mv -f -- {model_path} {model_path}.old\n"
    return _POSIX_TEMPLATE.format(
        action=action, backup_command=backup_command, python=shlex.quote(sys.executable)
    )


def _render_windows_script(action: str) -> str:
    backup_command = ""
    if action == "train":
        model_path = f"%~2{MODEL_SUFFIX}"
        backup_command = f'if exist "{model_path}" move /y "{model_path}" "{model_path}.old" >nul\n'
    script = _WINDOWS_TEMPLATE.format(
        action=action,
        code_page_command="" if sys.executable.isascii() else "chcp 65001 >nul <nul\n",
        backup_command=backup_command,
        python=sys.executable.replace("%", "%%"),
    )
    return script.replace("\n", "\r\n")

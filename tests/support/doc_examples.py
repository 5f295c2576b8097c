"""Runs the `python` and `console` code blocks of a Markdown page."""

import doctest
import os
import re
import subprocess
import sys

DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
SHELL_PRELUDE = (
    'set -o pipefail; python() { "$PYTHON" "$@"; }; vwjson() { python -m vwjson "$@"; }\n'
)


def find_code_blocks(page):
    """Return the language and the text of each runnable code block."""
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_console_block(block):
    for line, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        result = subprocess.run(
            ["bash", "-c", SHELL_PRELUDE + line],
            env={**os.environ, "PYTHON": sys.executable},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == 0, f"$ {line}\n{result.stdout}"
        if expected.strip():
            is_match = doctest.OutputChecker().check_output(expected, result.stdout, DOCTEST_FLAGS)
            assert is_match, f"$ {line}\n{result.stdout}"


def run_page(page):
    namespace = {"__name__": "docs"}
    for language, block in find_code_blocks(page):
        if language == "console":
            run_console_block(block)
        elif ">>>" in block:
            test = doctest.DocTestParser().get_doctest(block, namespace, page.name, None, 0)
            assert (
                not doctest.DocTestRunner(optionflags=DOCTEST_FLAGS)
                .run(test, clear_globs=False)
                .failed
            )
            namespace = test.globs
        else:
            exec(block, namespace)

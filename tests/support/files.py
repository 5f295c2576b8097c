"""Reading and writing test files."""

import os


def read_directory_files(directory):
    """Return the bytes of each file by its relative path, excluding migration receipts."""
    files = (path for path in sorted(directory.rglob("*")) if path.is_file())
    return {
        str(path.relative_to(directory)): path.read_bytes()
        for path in files
        if path.suffix != ".receipt"
    }


def write_lines(path, lines):
    """Write each of `lines` with a newline, and return `path`."""
    path.write_bytes("".join(line + "\n" for line in lines).encode())
    return path


def get_mode(path):
    """Return the permission bits of `path`."""
    return os.stat(path).st_mode & 0o777

"""Validating the files that VW writes, and making those writes atomic."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vwjson.sources.protection import InputSet
from vwjson.sources.types import Source
from vwjson.storage.atomic_write import open_atomic_output
from vwjson.storage.operations import is_stream_path, remove_if_exists
from vwjson.storage.permissions import ReadPermissions
from vwjson.vw.command_line import MODEL_INPUT_FLAGS, MODEL_OUTPUT_FLAGS, OUTPUT_FLAGS, CommandLine

# For each model input, the outputs that may overwrite it. That is how VW continues training.
_ALLOWED_OVERWRITES = {
    "initial_regressor": ["final_regressor"],
    "feature_mask": ["final_regressor"],
    "input_feature_regularizer": ["final_regressor", "output_feature_regularizer_binary"],
}


def check_output_paths(flags: CommandLine, sources: list[Source]) -> None:
    """Raise if an output would overwrite an input or another output. VW does not check this."""
    temporary_paths = _get_temporary_model_paths(flags)
    data_inputs = InputSet([*sources, *flags.get_values("dictionary")])
    data_inputs.reject_outputs(flags.get_values(*OUTPUT_FLAGS) + temporary_paths)
    for flag in MODEL_INPUT_FLAGS:
        output_paths = flags.exclude_flags(*_ALLOWED_OVERWRITES[flag]).get_values(*OUTPUT_FLAGS)
        InputSet(flags.get_values(flag)).reject_outputs(output_paths + temporary_paths)
    flag_by_path: dict[str, str] = {}
    for flag in flags.list_present_flag_names(OUTPUT_FLAGS):
        for path in flags.get_values(flag):
            first_flag = flag_by_path.setdefault(os.path.realpath(path), flag)
            if first_flag != flag and _is_file_output(path):
                raise ValueError(f"--{first_flag} and --{flag} would both write {path}")


@contextmanager
def make_outputs_atomic(flags: CommandLine, permissions: ReadPermissions) -> Iterator[CommandLine]:
    """Yield `flags` with the outputs redirected to temporary files, which are renamed on success.

    Models are not redirected, because VW writes them through temporary files itself.
    """
    with ExitStack() as stack:
        stack.enter_context(permissions.restrict_umask())
        for path in flags.get_values(*MODEL_OUTPUT_FLAGS):
            if _is_device(path):
                raise ValueError(f"VW would replace {path} with its model: pass a regular file")
        for path in _get_temporary_model_paths(flags):
            stack.callback(remove_if_exists, path)
        for flag in flags.exclude_flags(*MODEL_OUTPUT_FLAGS).list_present_flag_names(OUTPUT_FLAGS):
            paths = flags.get_values(flag)
            if len(paths) == 1 and _is_file_output(paths[0]):
                file = stack.enter_context(
                    open_atomic_output(os.path.abspath(paths[0]), overwrite=True)
                )
                flags = flags.exclude_flags(flag) + CommandLine.parse([f"--{flag}", file.name])
        yield flags


def _get_temporary_model_paths(flags: CommandLine) -> list[str]:
    return [os.path.abspath(f"{path}.writing") for path in flags.get_values(*MODEL_OUTPUT_FLAGS)]


def _is_file_output(path: str) -> bool:
    return path != "stdout" and not _is_device(path)


def _is_device(path: str) -> bool:
    """/dev/stdout counts as a device even if it is redirected to a file."""
    absolute_path = os.path.abspath(path)
    return is_stream_path(absolute_path) or os.path.dirname(absolute_path) in ("/dev", "/dev/fd")

"""The request loop of a GATE backend: one instance per input line, one reply per output line."""

import json
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import IO, Any, Literal, Protocol, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vwjson.batch.batch import Batch
from vwjson.errors import ParseError, check_choice, describe_exception, import_extra
from vwjson.gate.indexed import Indexed
from vwjson.gate.meta import Meta
from vwjson.gate.reading import parse, parse_indexed
from vwjson.scan.options import FeatureOptions, resolve_options

InputKind = Literal["matrix", "batch", "indexed"]

_PROBABILITY_TOLERANCE = 1e-4  # float32 probabilities may slightly exceed 1.
_DISCARD_CHUNK_BYTES = 1 << 16
_STDOUT_FD = 1
_STDERR_FD = 2


class Model(Protocol):
    """The interface that `serve` requires. A scikit-learn classifier fitted on label names has it.

    >>> class Coin:
    ...     classes_ = ["DET", "NOUN"]
    ...     def predict_proba(self, matrix):
    ...         return [[0.5, 0.5]] * matrix.shape[0]
    >>> model: vwjson.gate.Model = Coin()
    """

    @property
    def classes_(self) -> Collection[str]:
        """The labels, in the order of the probabilities."""

    def predict_proba(self, inputs: Any, /) -> ArrayLike:
        """Return a row of probabilities for each element of one instance."""


def serve(
    model: Model,
    meta: Meta,
    inputs: InputKind = "matrix",
    *,
    requests: IO[bytes] | None = None,
    replies: IO[bytes] | None = None,
    **options: Unpack[FeatureOptions],
) -> None:
    """Answer requests until STOP or the end of the input. A bad request gets an error reply.

    Args:
        model: Computes the probabilities. Anything that it prints goes to standard error.
        meta: The meta file of the export that the model was trained on.
        inputs: The argument of `predict_proba`: a scipy "matrix" of hashed features with a row for
            each element, the hashed `Batch` ("batch"), or an `Indexed` batch of one ("indexed").
        requests: By default, standard input.
        replies: By default, standard output.
        **options: The hashing options that the model was trained with, and `max_event_bytes`.

    >>> import io
    >>> model = vwjson.gate.train("examples/data/tagger/crvd.meta.json", "tagger").model
    >>> streams = {"requests": io.BytesIO(b'[["the", "he", "the"]]'), "replies": io.BytesIO()}
    >>> vwjson.gate.serve(model, model.meta, "batch", bits=32, hash="all", **streams)
    >>> streams["replies"].getvalue()[:32]
    b'{"status":"ok","output":["DET"],'
    """
    settings = resolve_options(**options)
    handler = _RequestHandler(model, meta, inputs, options)
    with ExitStack() as stack:
        replies = replies or stack.enter_context(_reserve_stdout())
        lines = _read_lines(requests or sys.stdin.buffer, settings.max_event_bytes)
        for request_number, line in enumerate(lines, 1):
            if line.strip() == b"STOP":
                break
            try:
                reply = handler.handle_request(_transcode_to_utf8(line))
            except ParseError as error:
                reply = _create_error_reply(request_number, f"{error.path}: {error.message}")
            except Exception as error:  # Without a reply, GATE would hang or lose the reason.
                message = f"{type(error).__name__}: {describe_exception(error)}"
                reply = _create_error_reply(request_number, message)
            replies.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")
            replies.flush()


def _create_error_reply(request_number: int, message: str) -> dict[str, object]:
    return {"status": "error", "error": f"request {request_number}: {message}"}


class _RequestHandler:
    def __init__(
        self, model: Model, meta: Meta, input_kind: InputKind, options: FeatureOptions
    ) -> None:
        check_choice("inputs", input_kind, ("matrix", "batch", "indexed"))
        if input_kind == "matrix":
            import_extra("scipy.sparse", "gate")
        index_by_label = {label: index for index, label in enumerate(meta.labels)}
        # Numeric classes are ambiguous: `Indexed` counts from 0, and `Batch` from 1.
        if unknown_classes := [label for label in model.classes_ if label not in index_by_label]:
            raise ValueError(
                f"the model's class {unknown_classes[0]!r} is not a label of the meta file: "
                "fit it on names, such as meta.label_names(batch)"
            )
        self._label_indices = np.array([index_by_label[label] for label in model.classes_])
        self._model = model
        self._meta = meta
        self._input_kind = input_kind
        self._options = options

    def handle_request(self, request: bytes) -> dict[str, object]:
        instance: Batch | Indexed
        if self._input_kind == "indexed":
            instance = parse_indexed(request, self._meta, **self._options)
            element_count = int(instance.offsets[-1])
        else:
            instance = parse(request, self._meta, **self._options)
            element_count = instance.n_examples
        if len(instance) != 1:
            raise ParseError("", None, "$", "an instance", "a blank line")
        labels = self._meta.labels
        # float64, so that every number is serialized with a decimal point.
        distributions = np.zeros((element_count, len(labels)))
        if element_count:
            probabilities = self._predict_probabilities(instance, element_count)
            distributions[:, self._label_indices] = probabilities
        predictions: dict[str, Sequence[object]] = {
            "output": [labels[index] for index in distributions.argmax(axis=1).tolist()],
            "conf": distributions.max(axis=1).tolist(),
            "dist": distributions.tolist(),
        }
        reply: dict[str, object] = {"status": "ok"}
        for key, values in predictions.items():
            reply[key] = values if self._meta.is_sequence else values[0]
        reply["labels"] = labels
        return reply

    def _predict_probabilities(
        self, instance: Batch | Indexed, element_count: int
    ) -> NDArray[np.floating]:
        model_input: object = instance
        if isinstance(instance, Batch) and self._input_kind == "matrix":
            model_input = instance.to_scipy()
        probabilities = np.asarray(self._model.predict_proba(model_input))
        expected_shape = (element_count, len(self._label_indices))
        if probabilities.shape not in (expected_shape, (1, *expected_shape)):
            raise ValueError(
                f"predict_proba returned the shape {probabilities.shape}, expected {expected_shape}"
            )
        # NaN fails both comparisons.
        if not (probabilities.min() >= 0 and probabilities.max() <= 1 + _PROBABILITY_TOLERANCE):
            raise ValueError("predict_proba returned numbers that are not probabilities in [0, 1]")
        return probabilities.reshape(expected_shape)


def _read_lines(stream: IO[bytes], max_bytes: int) -> Iterator[bytes]:
    """Yield each line. A longer line than `max_bytes` is truncated, but still exceeds the limit."""
    while line := stream.readline(max_bytes + 2):
        last_chunk = line
        while last_chunk and not last_chunk.endswith(b"\n"):
            last_chunk = stream.readline(_DISCARD_CHUNK_BYTES)
        yield line


def _transcode_to_utf8(line: bytes) -> bytes:
    """Java writes in its default charset. If that is not UTF-8, it is most often Cp1252."""
    try:
        line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace").encode()
    return line


@contextmanager
def _reserve_stdout() -> Iterator[IO[bytes]]:
    """Yield standard output, and redirect all other writes to it to standard error.

    The redirection also covers C code and child processes.
    """
    with open(os.dup(_STDOUT_FD), "wb") as original_stdout:
        os.dup2(_STDERR_FD, _STDOUT_FD)
        try:
            sys.stdout.flush()  # Otherwise GATE would read earlier, buffered output as a reply.
            with redirect_stdout(sys.stderr):
                yield original_stdout
        finally:
            sys.stdout.flush()
            if os.name == "posix":
                import ctypes

                ctypes.CDLL(None).fflush(None)
            os.dup2(original_stdout.fileno(), _STDOUT_FD)

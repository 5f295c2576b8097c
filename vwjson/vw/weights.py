"""The weights of a VW model whose score is the dot product of weights and features.

    | header | counters of the outer learners | resumable flag | training state | weights |

A model that was saved with `--predict_only_model` has no training state. Otherwise each weight is
also followed by its own state. VW's gd.cc defines the layout.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.vw.command_line import CommandLine
from vwjson.vw.model import ModelHeader

# The flags under which the score is that dot product. Any other flag may add features or combine
# several products.
_SUPPORTED_FLAGS = {
    "",
    *"bit_precision hash hash_seed chain_hash id named_labels random_seed".split(),
    *"quadratic cubic interactions experimental_full_name_interactions".split(),
    *"ignore ignore_linear keep noconstant no_bias_regularization".split(),
    *"sgd adaptive normalized invariant ftrl pistol learning_rate power_t initial_t".split(),
    *"link binary loss_function quantile_tau expectile_q oaa indexing probabilities".split(),
    *"csoaa_ldf wap_ldf csoaa_rank ldf_override cb_adf cb_type rank_all no_predict clip_p".split(),
    *"cb_explore_adf epsilon first_only softmax lambda first squarecb regcb regcbopt".split(),
    *"gamma_scale gamma_exponent elim mellowness cb_min_cost cb_max_cost".split(),
}
_COUNTING_EXPLORATION_FLAGS = ("first", "squarecb", "regcb", "regcbopt")
_EXPLORATION_COUNTER_BYTES = 8
_CB_ADF_COUNTER_BYTES = 16
# It ends with the regularization that is still to be applied: gravity (--l1), contraction (--l2).
_TRAINING_STATE = struct.Struct("<112xdd")


class StoredWeights(NamedTuple):
    """The nonzero weights of a model.

    Attributes:
        indices: The slot of each weight, in ascending order.
        values: The weight in each of those slots.
        slots_per_feature: The number of consecutive slots that each feature occupies.
        class_count: The number of those slots that are used for scoring.
    """

    indices: NDArray[np.uint32]
    values: NDArray[np.float32]
    slots_per_feature: int
    class_count: int


def read_weights(path: str, header: ModelHeader) -> StoredWeights:
    flags = CommandLine.parse(header.flags)
    bits = flags.get_integer("bit_precision", 18)
    _check_supported(path, header.version, flags, bits)
    class_count = flags.get_integer("oaa", 1)
    if flags.get_value("cb_type", "") == "dr":
        slots_per_feature = 2
    else:
        slots_per_feature = 1 << (class_count - 1).bit_length()
    with open(path, "rb") as file:
        file.seek(header.size + _get_counters_size(flags))
        try:
            indices, values = _parse_weights(file.read(), flags, bits)
        except ValueError, struct.error:
            raise ValueError(f"{path} is truncated or corrupt") from None
    rows = np.flatnonzero((values != 0) & (indices % slots_per_feature < class_count))
    rows = rows[np.argsort(indices[rows], kind="stable")]
    return StoredWeights(
        indices=indices[rows].astype(np.uint32),
        values=values[rows],
        slots_per_feature=slots_per_feature,
        class_count=class_count,
    )


def _check_supported(path: str, version: str, flags: CommandLine, bits: int) -> None:
    unsupported = [flag.token for flag in flags.flags if flag.name not in _SUPPORTED_FLAGS]
    if unsupported:
        raise ValueError(f"{path} has {unsupported[0]}, so its score is not a sum of weights")
    major_version, _, _ = version.partition(".")
    if not (major_version.isdecimal() and int(major_version) >= 9 and bits <= 32):
        raise ValueError(
            f"{path} must come from VW 9 or later and have at most 32 bits, "
            f"got version {version!r} and {bits} bits"
        )


def _get_counters_size(flags: CommandLine) -> int:
    """Return the bytes that the outer learners store between the header and the weights."""
    size = 0
    if flags.has_any_flag(*_COUNTING_EXPLORATION_FLAGS):
        size += _EXPLORATION_COUNTER_BYTES
    if "cb_adf" in flags:
        size += _CB_ADF_COUNTER_BYTES
    return size


def _parse_weights(
    data: bytes, flags: CommandLine, bits: int
) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """Return the indices and the weights, with the pending regularization applied."""
    (resumable_flag,) = struct.unpack_from("B", data)
    if resumable_flag > 1:
        raise ValueError(f"the resumable flag must be 0 or 1, got {resumable_flag}")
    offset = 1
    gravity = 0.0
    contraction = 1.0
    floats_per_weight = 1
    if resumable_flag:
        gravity, contraction = _TRAINING_STATE.unpack_from(data, offset)
        offset += _TRAINING_STATE.size
        floats_per_weight = _get_floats_per_weight(flags)
    index_dtype = "<u4" if bits < 31 else "<u8"
    record_dtype = np.dtype([("index", index_dtype), ("floats", "<f4", (floats_per_weight,))])
    records = np.frombuffer(data, record_dtype, offset=offset)
    indices = records["index"]
    values = records["floats"][:, 0]
    if int(indices.max(initial=0)) >> bits:
        raise ValueError(f"a weight's index has more than {bits} bits")
    magnitudes = np.maximum(np.abs(values) - np.float32(gravity), np.float32(0))
    return indices, np.copysign(magnitudes, values) * np.float32(contraction)


def _get_floats_per_weight(flags: CommandLine) -> int:
    """Return how many floats a resumable model stores for a weight and its optimizer state."""
    if "ftrl" in flags:
        return 3
    if "pistol" in flags:
        return 4
    if not flags.has_any_flag("sgd", "adaptive", "normalized", "invariant"):
        return 3  # The default update is both adaptive and normalized.
    return 1 + sum(name in flags for name in ("adaptive", "normalized"))

"""Real Vowpal Wabbit as the oracle: its events and vwjson's, in one comparable structure.

Both sides become a list of events, each a list of `Example`. VW's side is decoded from the binary
cache that it writes while parsing, because its Python getters scale indices and truncate labels.
"""

import io
import math
import shlex
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

MISSING_FLOAT = float(np.finfo(np.float32).max)
MISSING_CLASS = 2**32 - 1
ROLES = (None, "shared", "action", "slot", "observation")

# The first of these flags on a command line decides the label type; with none it is simple.
LABEL_TYPES_BY_FLAG = {
    "--experimental_igl": "cb_with_observations",
    "--eval": "cb_eval",
    "--ccb_explore_adf": "ccb",
    "--slates": "slates",
    "--cb_explore_adf": "cb",
    "--cb_adf": "cb",
    "--cb_explore": "cb",
    "--cb": "cb",
    "--csoaa_ldf": "cs",
    "--csoaa": "cs",
    "--oaa": "multiclass",
    "--multilabel_oaa": "multilabel",
    "--cats": "continuous",
    "--lda": "nolabel",
}


class Example(NamedTuple):
    """Features are keyed by group, as VW keeps document order only within one."""

    features: dict  # {first namespace byte: [(index, value), ...]}
    label: dict  # A missing value is None.
    tag: str


def get_label_type(vw_args):
    """Return the name of the label type that a VW command line reads."""
    flags = shlex.split(vw_args)
    return next((name for flag, name in LABEL_TYPES_BY_FLAG.items() if flag in flags), "simple")


def read_vw_events(path, vw_args):
    """Return the events that VW reads from a file."""
    return decode_cache(build_vw_cache(path, vw_args), get_label_type(vw_args))


def build_vw_cache(path, vw_args):
    """Return the bytes of the cache that VW writes for a file."""
    # VW runs in a subprocess, since valid JSON can crash VW.
    script = "import sys, pylibvw; vw = pylibvw.vw(sys.argv[1:]); vw.run_parser(); vw.finish()"
    with tempfile.TemporaryDirectory() as directory:
        cache = Path(directory, "cache")
        command = [sys.executable, "-c", script, *shlex.split(vw_args)]
        # Dense weights at 32 bits would take tens of gigabytes.
        command += ["--sparse_weights", "--driver_output_off", "--no_stdin"]
        command += ["--data", str(path), "--cache_file", str(cache)]
        result = subprocess.run(command, capture_output=True, errors="replace", timeout=120)
        # After a fatal parse error VW may still exit with 0, but leaves the cache unfinished.
        if result.returncode or not cache.exists():
            raise RuntimeError(
                f"VW {vw_args} failed on {path} ({result.returncode}):\n"
                f"{result.stdout}{result.stderr}"
            )
        return cache.read_bytes()


def decode_cache(data, label_type):
    """Return the events in the bytes of a VW cache file."""
    cache = _CacheReader(data)
    cache.read_sized_bytes()  # the version
    cache.unpack_next("cI")  # a marker and the number of bits
    examples = []
    events = []
    while cache.tell() < len(data):
        record = _CacheReader(cache.read_sized_bytes())
        label = getattr(record, f"read_{label_type}_label")()
        tag = record.read_sized_bytes().decode()
        is_separator = record.unpack_next("c") == b"1"
        groups = [
            (record.unpack_next("B"), record.read_features())
            for _ in range(record.unpack_next("B"))
        ]
        if record.read():
            raise ValueError(f"this cache does not hold {label_type} labels")
        if is_separator:
            events.append(examples)
            examples = []
        else:
            examples.append(
                Example({group: features for group, features in groups if features}, label, tag)
            )
    # Learners that take one example at a time write no separators.
    return events + [[example] for example in examples]


class _CacheReader(io.BytesIO):
    """A cursor over cache bytes, with a `read_<label type>_label` method for each label type."""

    def unpack_next(self, layout):
        record_struct = struct.Struct("<" + layout)
        values = record_struct.unpack(self.read(record_struct.size))
        return values[0] if len(values) == 1 else values

    def read_sized_bytes(self):
        return self.read(self.unpack_next("Q"))

    def unpack_list(self, layout):
        return [self.unpack_next(layout) for _ in range(self.unpack_next("I"))]

    def read_features(self):
        stream = _CacheReader(self.read_sized_bytes())
        # Each feature is a varint: a zigzag-encoded index delta, above two bits for the value.
        features = []
        index = 0
        varint = 0
        shift = 0
        while byte := stream.read(1):
            varint += (byte[0] % 128) << shift
            shift += 7
            if byte[0] < 128:
                zigzag, kind = divmod(varint, 4)
                index += -(zigzag + 1) // 2 if zigzag % 2 else zigzag // 2
                features.append(
                    (index, stream.unpack_next("f") if kind == 2 else (1.0, -1.0)[kind])
                )
                varint = shift = 0
        return features

    def read_simple_label(self):
        label, weight, initial = self.unpack_next("fff")
        return {
            "labelled": label != MISSING_FLOAT,
            "label": _float_or_none(label),
            "weight": weight,
            "initial": initial,
        }

    def read_multiclass_label(self):
        label, weight = self.unpack_next("If")
        return {"label": None if label == MISSING_CLASS else label, "weight": weight}

    def read_multilabel_label(self):
        return {"labels": self.unpack_list("I")}

    def read_cs_label(self):
        costs = [(label, cost) for cost, label in self.unpack_list("fI8x")]
        if costs == [(0, -MISSING_FLOAT)]:
            return {"shared": True, "costs": []}
        return {"shared": False, "costs": [(label, _float_or_none(cost)) for label, cost in costs]}

    def read_cb_label(self):
        entries = self.unpack_list("fIf4x")
        shared = [(cost, probability) for cost, _, probability in entries] == [(MISSING_FLOAT, -1)]
        # An omitted probability is -1 in JSON, and 0 beside an omitted cost in text.
        costs = [
            (
                action,
                _float_or_none(cost),
                None
                if probability == -1 or (cost, probability) == (MISSING_FLOAT, 0)
                else _float_or_none(probability),
            )
            for cost, action, probability in entries
        ]
        return {"shared": shared, "costs": [] if shared else costs, "weight": self.unpack_next("f")}

    def read_cb_eval_label(self):
        action = self.unpack_next("I")
        label = self.read_cb_label()
        return {"action": action or None, "costs": label["costs"], "weight": label["weight"]}

    def read_cb_with_observations_label(self):
        return self.read_cb_label() | {
            "observation": self.unpack_next("?"),
            "definitely_bad": self.unpack_next("?"),
        }

    def read_scores(self):
        pairs = self.unpack_list("If")
        return {
            "actions": [action for action, _ in pairs],
            "probabilities": [_float_or_none(probability) for _, probability in pairs],
        }

    def read_ccb_label(self):
        role, has_outcome = self.unpack_next("B?")
        cost = self.unpack_next("f") if has_outcome else MISSING_FLOAT
        return {
            "type": ROLES[role],
            "labelled": cost != MISSING_FLOAT,
            "cost": _float_or_none(cost),
            **(self.read_scores() if has_outcome else {"actions": [], "probabilities": []}),
            "included": self.unpack_list("I"),
            "weight": self.unpack_next("f"),
        }

    def read_slates_label(self):
        role, weight, labelled, cost, slot_id = self.unpack_next("Bf?fI")
        return {
            "type": ROLES[role],
            "cost": _float_or_none(cost) if labelled and ROLES[role] == "shared" else None,
            "slot_id": slot_id if ROLES[role] == "action" else None,
            **self.read_scores(),
            "weight": weight,
        }

    def read_continuous_label(self):
        [outcome] = self.unpack_list("fff") or [(MISSING_FLOAT,) * 3]
        return {
            **dict(zip(("action", "cost", "pdf_value"), map(_float_or_none, outcome), strict=True)),
            "pdf": self.unpack_list("fff"),
            "chosen_action": _float_or_none(self.unpack_next("f")),
        }

    def read_nolabel_label(self):
        return {}


def _float_or_none(value):
    return None if value == MISSING_FLOAT or math.isnan(value) else value


# The columns that each label type is compared by.
LABEL_COLUMNS = {
    "simple": ("labelled", "label", "weight", "initial"),
    "multiclass": ("label", "weight"),
    "multilabel": ("labels",),
    "cs": ("shared", "costs"),
    "cb": ("shared", "costs", "weight"),
    "cb_eval": ("action", "costs", "weight"),
    "cb_with_observations": ("shared", "costs", "weight", "observation", "definitely_bad"),
    "ccb": ("type", "labelled", "cost", "actions", "probabilities", "included", "weight"),
    "slates": ("type", "cost", "slot_id", "actions", "probabilities", "weight"),
    "continuous": ("action", "cost", "pdf_value", "pdf", "chosen_action"),
    "nolabel": (),
}


def batch_to_events(batch):
    """Return the events of a vwjson batch, in the structure that `read_vw_events` returns."""
    features = list(zip(batch.indices.tolist(), batch.values.tolist(), strict=True))
    groups = batch.feature_groups.tolist()
    examples = []
    for row, span in enumerate(_to_slices(batch.example_offsets)):
        grouped = {}
        for group, feature in zip(groups[span], features[span], strict=True):
            grouped.setdefault(group, []).append(feature)
        label = {
            name: _get_label_field(batch, name, row)
            for name in LABEL_COLUMNS[batch.label_type or "nolabel"]
        }
        examples.append(Example(grouped, label, batch.tags[row]))
    return [examples[span] for span in _to_slices(batch.event_offsets)]


def _to_slices(offsets):
    return map(slice, offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)


def _get_label_field(batch, name, row):
    def get_value(name):
        return _replace_missing_with_none(batch.labels[name][row].tolist())

    role = ROLES[get_value("type")]
    if name == "type":
        return role
    if name in ("shared", "observation"):
        return role == name
    if name == "costs" and batch.label_type in ("cb", "cb_with_observations"):
        # VW has only the list, where vwjson keeps a lone entry in scalar columns. The action of
        # an unlabelled example in a multi-example event is just its position, not an entry.
        has_entry = get_value("labelled") or (role is None and get_value("action") is not None)
        if has_entry and not get_value("costs"):
            return [(get_value("action"), get_value("cost"), get_value("probability"))]
    return get_value(name)


def _replace_missing_with_none(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_replace_missing_with_none, value))
    is_missing = math.isnan(value) if isinstance(value, float) else value == -1
    return None if is_missing else value


def assert_same_events(actual, expected, sources=None):
    """Fail at the first example that differs, quoting its event's entry in `sources` if given."""
    for event_index, (actual_event, expected_event) in enumerate(
        zip(actual, expected, strict=False)
    ):
        location = f"event {event_index}" + (f"\n{sources[event_index]}" if sources else "")
        assert len(actual_event) == len(expected_event), (
            f"{len(actual_event)} examples, VW has {len(expected_event)}, in {location}"
        )
        for example_index, (example, expected_example) in enumerate(
            zip(actual_event, expected_event, strict=True)
        ):
            for field_name, actual_value, expected_value in zip(
                Example._fields, example, expected_example, strict=True
            ):
                assert actual_value == expected_value, (
                    f"{field_name} of example {example_index}, {location}\n"
                    f"vwjson: {actual_value}\nVW:     {expected_value}"
                )
    assert len(actual) == len(expected), f"{len(actual)} events, VW has {len(expected)}"

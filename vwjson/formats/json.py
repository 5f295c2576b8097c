"""VW's JSON formats."""

from typing import override

from vwjson.core.config import JSON_FORMAT_TITLES
from vwjson.formats.base import Format
from vwjson.labels.registry import label_types

_HOISTED_KEYS = {"_id": "ids", "_o": "o"}


class Ujson(Format):
    name: str = "ujson"
    title = JSON_FORMAT_TITLES[name]
    left_to_learner = ("ccb",)
    is_walked = True
    has_late_rewards = True

    @override
    def get_label_type_names(self) -> list[str]:
        return list(label_types())

    @override
    def find_mapped_paths(self, namespace: str, key: str) -> list[str]:
        """A migration moves the members of DSJSON's `_outcomes` and `o` to other paths."""
        if key == "_outcomes" and not namespace:
            return ["outcome", "ids"]
        paths = [f"outcome.{key}"] if namespace == "_outcomes" else []
        path = f"{namespace}.{key}".replace("|", ".").removeprefix(".")
        if path.startswith("o.v."):  # These are also the features of an observation.
            paths.append(path.removeprefix("o."))
        if namespace in ("", "_outcomes") and key in _HOISTED_KEYS:
            paths.append(_HOISTED_KEYS[key])
        return paths


class LegacyJson(Format):
    name: str = "json"
    title = JSON_FORMAT_TITLES[name]
    left_to_learner = (
        "ccb",
        "multiclass",
        "multilabel",
        "cs",
        "cb_eval",
        "cb_with_observations",
        "nolabel",
    )
    is_walked = True


class Dsjson(LegacyJson):
    name: str = "dsjson"
    title = JSON_FORMAT_TITLES[name]
    has_checkpoints = True
    has_late_rewards = True

"""Resolving the `label` and `weight` of `Records` to a label type and its fields."""

from vwjson.labels.model import Kind, LabelType
from vwjson.labels.registry import label_types

type LabelPaths = str | dict[str, str] | None


def resolve_label_type(label: LabelPaths, name: str | None, *, has_classes: bool) -> LabelType:
    """Return the label type called `name`, or else the first that fits `label`."""
    if name:
        return label_types()[name]
    if not isinstance(label, dict):
        return label_types()["multiclass" if has_classes else "simple"]
    for label_type in label_types().values():
        kinds = [field.kind for field in label_type.fields if field.key in label]
        if len(kinds) == len(label) and (Kind.INTEGER in kinds or not has_classes):
            return label_type
    condition = " with one for classes" if has_classes else ""
    raise ValueError(
        f"no label type has the fields {', '.join(label)}{condition}; "
        'multilabel has "labels", and cb has "action", "cost" and "probability"'
    )


def resolve_label_fields(
    label_type: LabelType, label: LabelPaths, weight: str | None, *, has_classes: bool
) -> dict[str, str]:
    """Return the path of each field that is named, by its key and in the label type's order."""
    keys = [field.key for field in label_type.fields]
    paths = dict(label) if isinstance(label, dict) else {}
    if isinstance(label, str):
        if not label_type.shorthand:
            raise ValueError(
                f"a {label_type.name} label has several fields: give label as a dict "
                f"(--label FIELD=PATH,...) with some of {', '.join(keys)}"
            )
        paths[label_type.shorthand] = label
    if weight and paths.setdefault("weight", weight) != weight:
        raise ValueError("the weight is named twice: in label, and in weight")
    if unknown_keys := paths.keys() - keys:
        raise ValueError(
            f"a {label_type.name} label has no {min(unknown_keys)}, but {', '.join(keys)}"
        )
    fields = [field for field in label_type.fields if field.key in paths]
    if has_classes and label and all(field.kind != Kind.INTEGER for field in fields):
        raise ValueError(f"a {label_type.name} label has no classes")
    return {field.key: paths[field.key] for field in fields}

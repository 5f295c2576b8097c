"""The registry of label types: VW's eleven, and those that a user registers."""

from functools import cache

from vwjson.core._core import LabelTable
from vwjson.labels.model import Field, Kind, LabelType, Refers, Role

NONE, SHARED, ACTION, SLOT, OBSERVATION = Role

_WEIGHT = Field("weight", default=1)
_COST = Field("cost", outcome=True)
_CB_COST_PARTS = (Field("action", Kind.INTEGER), _COST, Field("probability"))


def _make_record_list(key: str, *parts: Field, roles: tuple[Role, ...] = ()) -> Field:
    return Field(key, Kind.RECORD, is_list=True, parts=parts, roles=roles)


def _make_ranking_fields(refers: Refers) -> tuple[Field, Field]:
    """Return the fields for a slot's actions, the chosen one first, and their probabilities."""
    return (
        Field("_a", Kind.INTEGER, is_list=True, column="actions", roles=(SLOT,), refers=refers),
        Field("_p", is_list=True, column="probabilities", roles=(SLOT,), same_length="_a"),
    )


# A text label, such as `2:-1:0.5`, sets the first fields in this order.
_CB_FIELDS = (
    Field("action", Kind.INTEGER, default="position", roles=(NONE, ACTION)),
    Field("cost", outcome=True, roles=(NONE, SHARED, ACTION)),
    Field("probability", roles=(NONE, SHARED, ACTION)),
    _WEIGHT,
    Field(
        "costs",
        Kind.RECORD,
        is_list=True,
        parts=_CB_COST_PARTS,
        roles=(NONE,),
        excludes=("action", "cost", "probability"),
    ),
    _make_record_list(
        "graph",
        Field("row", Kind.INTEGER),
        Field("col", Kind.INTEGER),
        Field("val"),
        roles=(SHARED,),
    ),
)

BUILTIN_LABEL_TYPES: tuple[LabelType, ...] = (
    LabelType(
        "simple",
        (Field("label", outcome=True), _WEIGHT, Field("initial", default=0)),
        shorthand="label",
    ),
    LabelType(
        "multiclass", (Field("label", Kind.INTEGER, outcome=True), _WEIGHT), shorthand="label"
    ),
    LabelType(
        "multilabel",
        (Field("labels", Kind.INTEGER, is_list=True, outcome=True),),
        shorthand="labels",
    ),
    LabelType(
        "cs",
        (_make_record_list("costs", Field("label", Kind.INTEGER), _COST, roles=(NONE, ACTION)),),
        roles=(SHARED, ACTION),
        lone_role=False,
    ),
    LabelType("cb", _CB_FIELDS, roles=(SHARED, ACTION)),
    LabelType(
        "cb_eval",
        (Field("action", Kind.INTEGER), _make_record_list("costs", *_CB_COST_PARTS), _WEIGHT),
    ),
    LabelType(
        "cb_with_observations",
        (*_CB_FIELDS, Field("definitely_bad", Kind.FLAG, roles=(OBSERVATION,))),
        roles=(SHARED, ACTION, OBSERVATION),
    ),
    LabelType(
        "ccb",
        (
            Field("_label_cost", column="cost", outcome=True, roles=(SLOT,)),
            *_make_ranking_fields(Refers.ACTION),
            Field(
                "_inc",
                Kind.INTEGER,
                is_list=True,
                column="included",
                roles=(SLOT,),
                refers=Refers.ACTION,
            ),
            _WEIGHT,
        ),
        roles=(SHARED, ACTION, SLOT),
        needs_role=True,
    ),
    LabelType(
        "slates",
        (
            Field("_label_cost", column="cost", outcome=True, roles=(SHARED,)),
            Field(
                "_slot_id",
                Kind.INTEGER,
                column="slot_id",
                roles=(ACTION,),
                required=True,
                refers=Refers.SLOT,
            ),
            *_make_ranking_fields(Refers.ACTION_OF_SLOT),
            _WEIGHT,
        ),
        roles=(SHARED, ACTION, SLOT),
        needs_role=True,
    ),
    LabelType(
        "continuous",
        (
            Field("action"),
            _COST,
            Field("pdf_value"),
            _make_record_list("pdf", Field("left"), Field("right"), Field("pdf_value")),
            Field("chosen_action"),
        ),
    ),
    LabelType("nolabel"),
)


@cache
def get_label_table(label_type: LabelType) -> LabelTable:
    """Return the compiled table. Equal types share one, since the core compares by address."""
    return LabelTable(label_type, label_type in BUILTIN_LABEL_TYPES)


_registered_types = {label_type.name: label_type for label_type in BUILTIN_LABEL_TYPES}


def label_types() -> dict[str, LabelType]:
    """Return the built-in and registered label types that ujson input may use, by name.

    >>> list(vwjson.label_types())[:3]
    ['simple', 'multiclass', 'multilabel']
    """
    return dict(_registered_types)


def register_label_type(label_type: LabelType) -> LabelType:
    """Accept `_label_NAME` in ujson input and in the schema. A name cannot be redefined.

    >>> _ = vwjson.register_label_type(vwjson.LabelType("dwell", (vwjson.Field("seconds"),)))
    >>> vwjson.parse('{"_label_dwell": {"seconds": 4}}').labels["seconds"].tolist()
    [4.0]
    """
    if _registered_types.setdefault(label_type.name, label_type) != label_type:
        raise ValueError(f"a different label type is already registered as {label_type.name!r}")
    get_registered_label_tables.cache_clear()
    return label_type


def get_custom_label_types() -> tuple[LabelType, ...]:
    return tuple(_registered_types.values())[len(BUILTIN_LABEL_TYPES) :]


def register_missing_label_types(custom_types: tuple[LabelType, ...]) -> None:
    """Register the label types of another process, such as the parent of a worker."""
    for label_type in custom_types:
        if label_type.name not in _registered_types:
            register_label_type(label_type)


@cache
def get_registered_label_tables() -> tuple[LabelTable, ...]:
    return tuple(map(get_label_table, _registered_types.values()))

"""Plain records, their mappings, and conversion to ujson."""

import math
import random

import numpy as np

import vwjson
from vwjson import Records

NAN = math.nan
CB_LABEL = {"action": "shown", "cost": "result.cost", "probability": "p"}

# A mapping, a record, and the equivalent ujson.
RECORD_CASES = [
    ({}, {"a": 1.5, "b": "x", "c": True, "d": None, "e": NAN}, {"a": 1.5, "b": "x", "c": True}),
    (
        {},
        {"user": {"geo": {"city": "x"}}, "item": {"geo": {"city": "y"}, "tags": ["a"]}},
        {
            "user": {"user.geo": {"city": "x"}},
            "item": {"item.geo": {"city": "y"}, "item.tags": ["a"]},
        },
    ),
    (
        {},
        {"_id": 7, "_text": "a b", "u": {"_k": [1]}, "l": [{"a": 1}, {"_k": 2}], "__x": None},
        {
            "_meta": {"_id": 7, "_text": "a b", "u._k": [1], "l.1._k": 2, "__x": None},
            **{"u": {}, "l": [{"a": 1}, {}]},
        },
    ),
    ({}, {"v": [None, 2, NAN, 4], "w": ["a", None, "b"]}, {"v": [0, 2, 0, 4], "w": ["a", "b"]}),
    ({}, {"EventId": "e", "c": {}}, {"_meta": {"EventId": "e"}, "EventId": "e", "c": {}}),
    ({}, {"a": [1], "p": [1], "c": {"a": 1}}, {"a": [1], "p": [1], "c": {"a": 1}, "_skip": False}),
    ({"label": "y"}, {"y": True, "a": 1}, {"_label_simple": 1, "a": 1}),
    ({"label": "y"}, {"y": False}, {"_label_simple": 0}),
    ({"label": "y"}, {"y": NAN, "a": 1}, {"a": 1}),
    (
        {"label": "r.y", "weight": "w", "tag": "id"},
        {"id": 12.0, "r": {"y": -0.5, "z": 1}, "w": 2},
        {"_label_simple": {"label": -0.5, "weight": 2}, "_tag": "12", "r": {"z": 1}},
    ),
    ({"label": "y", "classes": ["cat", "dog"]}, {"y": "dog"}, {"_label_multiclass": 2}),
    ({"label": "y", "classes": np.array([0, 10])}, {"y": 0.0}, {"_label_multiclass": 1}),
    ({"label": {"labels": "y"}}, {"y": [3, 0]}, {"_label_multilabel": [3, 0]}),
    (
        {"label": {"labels": "y"}, "classes": ["a", "b"]},
        {"y": ["b", "a"]},
        {"_label_multilabel": [1, 0]},
    ),
    (
        {"label": CB_LABEL, "classes": ["tea", "coffee"], "drop": "result"},
        {"shown": "coffee", "p": 0.5, "result": {"cost": -1, "late": 1}},
        {"_label_cb": {"action": 2, "cost": -1, "probability": 0.5}},
    ),
    (
        {"label": {"costs": "y"}},
        {"y": [{"label": 1, "cost": 0.5}]},
        {"_label_cs": {"costs": [{"label": 1, "cost": 0.5}]}},
    ),
    (
        {"categorical": ["a", "b", "c", "d", "e", "f", "g"]},
        {"a": 123.0, "b": 0, "c": -1.5, "d": False, "e": 10**25, "f": NAN, "g": [7, None, 8.0]},
        {"a": "123", "b": "0", "c": "-1.5", "d": "false", "e": str(10**25), "g": ["7", "8"]},
    ),
    (
        {"categorical": ["u", "l.id", "_id"]},
        {"u": {"a": 1, "g": {"b": 2}}, "l": [{"id": 3, "n": 3}], "_id": 4},
        {"u": {"a": "1", "u.g": {"b": "2"}}, "l": [{"id": "3", "n": 3}], "__id": "4"},
    ),
    ({"categorical": "user.id"}, {"user.id": 5}, {"user.id": "5"}),
    (
        {"meta": ["ts", "u"], "drop": ["u.l.mail", "secret"]},
        {"ts": 10**25, "u": {"n": 1, "l": [{"mail": "m", "k": 2}]}, "secret": {"_x": [[1]]}},
        {"_meta": {"ts": 10**25, "u": {"n": 1, "l": [{"k": 2}]}}},
    ),
    ({"drop": "_u.mail"}, {"_u": {"mail": "m", "k": 2}}, {"_meta": {"_u": {"k": 2}}}),
    ({"drop": "u", "categorical": "u.id"}, {"u": {"mail": "m", "id": 2}}, {"u.id": "2"}),
    ({"meta": "id", "categorical": "id"}, {"id": 2}, {"_meta": {"id": 2}, "id": "2"}),
    (
        {"namespaces": {"location": ["city", "u.land", "zip"]}, "categorical": "zip"},
        {"city": "x", "n": 1, "u": {"land": "y", "age": 3}, "zip": 150},
        {"n": 1, "u": {"age": 3}, "location": {"city": "x", "u.land": "y", "zip": "150"}},
    ),
    (
        {"namespaces": {"who": "u", "words": ["tags", "genres"]}},
        {"u": {"age": 3, "g": {"c": "x"}, "v": [1, 2]}, "tags": ["a"], "genres": ["b"]},
        {"who": [{"u.age": 3, "u.g.c": "x"}, 1, 2], "words": ["a", "b"]},
    ),
    (
        {"namespaces": {"u": "age", "_n": "_source"}},
        {"u": {"a": 1}, "age": 3, "_source": {"k": "v"}},
        {"u": {"a": 1}, "|u": {"u": {"age": 3}}, "__n": {"__source.k": "v"}},
    ),
]


def convert_to_ujson(source, records, **options):
    path = "converted.json"
    vwjson.convert(source, path, format=records, overwrite=True, **options)
    with open(path, encoding="utf-8") as file:
        return file.read()


def make_click_records(count):
    rng = random.Random(1)
    return [
        {
            "_id": f"r{n}",
            "clicked": rng.random() < 0.4,
            "user": {"id": rng.randrange(20), "geo": {"city": rng.choice("abc")}, "mail": "x@y"},
            "price": round(rng.random(), 2) or 1,
        }
        for n in range(count)
    ]


CLICK_MAPPING = Records(label="clicked", categorical=["user.id"], drop=["user.mail"])
CLICK_FLAGS = "--format records --label clicked --categorical user.id --drop user.mail".split()

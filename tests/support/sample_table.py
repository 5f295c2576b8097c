"""A table with nested, missing and categorical values, and its `Records` mapping."""

import pyarrow as pa

from vwjson import Records

SAMPLE_MAPPING = Records(
    label="y",
    weight="w",
    tag="id",
    meta=["note"],
    drop=["user.mail"],
    categorical=["user.id", "zip"],
    namespaces={"place": ["city", "zip"]},
)
SAMPLE_ROWS = [
    {
        "id": n,
        "y": None if n % 11 == 5 else n % 3 == 0,
        "w": 1 + n % 2 / 2,
        "note": 'say "é"\n' * (n % 4),
        "city": None if n % 7 == 0 else "long name of a city"[: n % 20],
        "zip": None if n % 5 == 0 else 1000 + n % 13,
        "user": None if n % 17 == 3 else {"id": n % 9, "mail": "m", "geo": {"lat": n / 8}},
        "vector": [0.5, None, n / 1][: n % 4],
        "cart": [{"sku": f"s{k}", "count": k} for k in range(n % 3)],
    }
    for n in range(500)
]
SAMPLE_TABLE = pa.Table.from_pylist(SAMPLE_ROWS)

"""Cross-validate a model on a data frame, with and without an interaction of two namespaces."""

import json
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from vwjson.sklearn import Hasher

lines = (Path(__file__).parent / "data" / "visits.json").read_text().splitlines()
frame = pd.json_normalize([json.loads(line) for line in lines])

hasher = Hasher(
    bits=12,
    label="clicked",
    drop=["ts", "user.email"],
    categorical=["user.id", "shop"],
    namespaces={"Shop": ["shop"], "Ad": ["topic", "price"]},
)
search = GridSearchCV(
    make_pipeline(hasher, LogisticRegression()),
    {"hasher__interactions": [[], ["SA"]]},
    scoring="roc_auc",
).fit(frame, frame["clicked"])

for interactions, auc in zip(("none", "SA"), search.cv_results_["mean_test_score"], strict=True):
    print(f"interactions {interactions}: AUC {auc:.3f}")

"""Fit a click model in scikit-learn, with user features crossed with ad features."""

from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import vwjson

TRAINING_ROW_COUNT = 400

batch = vwjson.read(Path(__file__).parent / "data" / "clicks.json", bits=12)
features = batch.to_scipy(interactions=["UA"])
clicks = batch.labels["label"]

model = LogisticRegression().fit(features[:TRAINING_ROW_COUNT], clicks[:TRAINING_ROW_COUNT])
scores = model.decision_function(features[TRAINING_ROW_COUNT:])
print(f"held-out AUC: {roc_auc_score(clicks[TRAINING_ROW_COUNT:], scores):.3f}")

"""`vwjson.sklearn.Hasher` in a pipeline, with worker processes."""

from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tests.support.click_frame import CLICK_FRAME, CLICK_LABELS, FRAME_MAPPING
from vwjson.sklearn import Hasher


def test_grid_search_selects_interaction():
    pipeline = make_pipeline(Hasher(10, **FRAME_MAPPING), LogisticRegression())
    grid = {"hasher__interactions": [(), ("UA",)]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(
        CLICK_FRAME, CLICK_LABELS
    )
    assert (search.best_params_, search.best_score_) == ({"hasher__interactions": ("UA",)}, 1)
    assert search.predict([{"user": 2, "ad": "a"}, {"ad": "b"}])[0]
    columns = ColumnTransformer([("hashed", Hasher(8), ["ad"]), ("kept", "passthrough", ["user"])])
    assert columns.fit_transform(CLICK_FRAME).shape == (400, 257)

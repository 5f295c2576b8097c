"""A data frame of clicks that only an interaction predicts."""

import numpy as np
import pandas as pd

RNG = np.random.default_rng(0)
CLICK_FRAME = pd.DataFrame({"user": RNG.integers(4, size=400), "ad": RNG.choice(["a", "b"], 400)})
CLICK_LABELS = (CLICK_FRAME["user"] % 2 == 0) == (
    CLICK_FRAME["ad"] == "a"
)  # Requires an interaction.
FRAME_MAPPING = {"categorical": ["user"], "namespaces": {"User": ["user"], "Ad": ["ad"]}}

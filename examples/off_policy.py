"""Compare the reward of a trained policy with that of the logging policy.

VW trains on the first two days of an archive. The other two are held out, and vw-estimators
estimates each policy's reward on them, with a 95% confidence interval.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from estimators.bandits import cressieread

import vwjson

ARCHIVE = Path(__file__).parent / "data" / "archive"
SPLIT_DATE = "2026-05-06"

with TemporaryDirectory() as directory:
    model_path = Path(directory, "drinks.model")
    flags = f"--format dsjson --until {SPLIT_DATE} --dedupe --rewards sum --drop Guest|email"
    flags += " --cb_adf -q GD --quiet"
    command = [
        sys.executable,
        "-m",
        "vwjson",
        "vw",
        *flags.split(),
        "-d",
        ARCHIVE,
        "-f",
        model_path,
    ]
    subprocess.run(command, check=True)
    model = vwjson.Model(model_path)

select = vwjson.Select(since=SPLIT_DATE, dedupe=True, rewards="sum", drop="Guest|email")
held_out = vwjson.read(ARCHIVE, format="dsjson", vw_args=model.vw_args, select=select)
decisions = held_out.decisions()
costs = np.split(model.scores(held_out), decisions["n_actions"].cumsum()[:-1])

# The probability that each policy assigns to the logged action.
policy_probabilities = {
    "logged": decisions["probability"],
    "trained": np.array([action_costs.argmin() for action_costs in costs]) == decisions["action"],
}
for name, probabilities in policy_probabilities.items():
    estimator = cressieread.Estimator()
    interval = cressieread.Interval(wmax=10)
    for row in np.column_stack(
        [decisions["probability"], -decisions["cost"], probabilities]
    ).tolist():
        estimator.add_example(*row)
        interval.add_example(*row)
    low, high = interval.get(0.05)
    print(f"{name}: {estimator.get():.3f} from {low:.3f} to {high:.3f}")

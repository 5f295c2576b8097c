"""Write the small simulated logs in data/, which the README, the docs and the examples read."""

import json
import math
import random
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import vwjson

DATA_DIRECTORY = Path(__file__).parent / "data"
DRINKS = {"espresso": "hot", "chai": "hot", "lemonade": "cold", "cold brew": "cold"}
EPSILON = 0.4
TOPIC_LOG_ODDS = {"travel": 1.6, "tools": -1.2, "games": 0.6, "loans": -2.2}

type Event = dict[str, object]


def make_decision(index: int, rng: random.Random) -> Event:
    """Return a cb event of an epsilon-greedy policy whose greedy action is the first drink.

    A reward is more probable if the drink's temperature matches the weather.
    """
    weather = rng.choice(["sun", "rain", "snow"])
    chosen_index = rng.randrange(len(DRINKS)) if rng.random() < EPSILON else 0
    ranking = [chosen_index, *(i for i in range(len(DRINKS)) if i != chosen_index)]
    exploration_probability = EPSILON / len(DRINKS)
    greedy_probability = exploration_probability + 1 - EPSILON
    probabilities = [
        round(greedy_probability if i == 0 else exploration_probability, 3) for i in ranking
    ]
    matches_weather = (list(DRINKS.values())[chosen_index] == "cold") == (weather == "sun")
    return {
        "_label_cost": -1 if rng.random() < (0.8 if matches_weather else 0.1) else 0,
        "_label_probability": probabilities[0],
        "_label_Action": chosen_index + 1,
        "_labelIndex": chosen_index,
        "Timestamp": f"2026-05-04T{8 + index // 20:02}:{index % 20 * 3:02}:00Z",
        "EventId": f"order-{index:03}",
        "a": [i + 1 for i in ranking],
        "c": {
            "Guest": {"weather": weather, "visits": rng.randint(1, 9) / 10},
            "_multi": [
                {"_tag": name, "Drink": {"name": name, "served": served}}
                for name, served in DRINKS.items()
            ],
        },
        "p": probabilities,
    }


def make_click(index: int, rng: random.Random) -> Event:
    topic = rng.choice(list(TOPIC_LOG_ODDS))
    device = rng.choice(["phone", "laptop"])
    height = round(rng.random(), 2)
    odds = math.exp(TOPIC_LOG_ODDS[topic] + 2 * (height - 0.5) + (0.5 if device == "phone" else 0))
    return {
        "_label_simple": int(rng.random() < odds / (1 + odds)),
        "_tag": f"view-{index:03}",
        "User": {"device": device},
        "Ad": {"topic": topic, "height": height},
    }


def make_visit(index: int, rng: random.Random) -> Event:
    """Return a record of a plain log. Each shop has one topic with a high click rate."""
    shop = rng.randrange(len(TOPIC_LOG_ODDS))
    topic = rng.choice(list(TOPIC_LOG_ODDS))
    return {
        "_id": f"v{index:03}",
        "ts": f"2026-05-04T{8 + index // 60:02}:{index % 60:02}:00Z",
        "clicked": rng.random() < (0.85 if list(TOPIC_LOG_ODDS)[shop] == topic else 0.1),
        "user": {"id": rng.randrange(100, 140), "email": f"u{index}@example.org"},
        "shop": 7001 + shop,
        "topic": topic,
        "price": round(rng.random(), 2),
    }


def generate_daily_log(day: int, rng: random.Random) -> Iterator[Event]:
    """Yield one day of a service's log, with email addresses, duplicates and late rewards."""
    for index in range(100):
        event = make_decision(index, rng) | {"EventId": f"order-{day}-{index:02}"}
        event["Timestamp"] = event["Timestamp"].replace("05-04", f"05-{day:02}")
        event["c"]["Guest"]["email"] = f"guest{rng.randrange(40)}@example.org"
        has_late_reward = event["_label_cost"] != 0 and rng.random() < 0.5
        if has_late_reward:
            event["_label_cost"] = 0
        copy_count = rng.choice([1] * 15 + [2])
        for _ in range(copy_count):
            yield event
        if has_late_reward:
            reward_time = event["Timestamp"].replace(":00Z", ":50Z")
            yield {"EventId": event["EventId"], "RewardValue": 1, "EnqueuedTimeUtc": reward_time}


def write_events(file_name: str, events: Iterable[Event]) -> None:
    lines = [json.dumps(event, separators=(",", ":")) + "\n" for event in events]
    (DATA_DIRECTORY / file_name).write_text("".join(lines))


def main() -> None:
    rng = random.Random(0)
    write_events("decisions.dsjson", (make_decision(index, rng) for index in range(200)))
    write_events("clicks.json", (make_click(index, rng) for index in range(500)))
    write_events("visits.json", (make_visit(index, rng) for index in range(400)))
    (DATA_DIRECTORY / "archive").mkdir(exist_ok=True)
    for day in range(4, 8):
        write_events(f"archive/may-{day:02}.dsjson", generate_daily_log(day, rng))
    learner_arguments = "--cb_adf -q GD --dsjson --quiet --predict_only_model".split()
    file_arguments = [
        "-d",
        DATA_DIRECTORY / "decisions.dsjson",
        "-f",
        DATA_DIRECTORY / "drinks.model",
    ]
    subprocess.run(
        [sys.executable, "-m", "vowpalwabbit", *learner_arguments, *file_arguments], check=True
    )
    vwjson.convert(
        DATA_DIRECTORY / "decisions.dsjson",
        DATA_DIRECTORY / "decisions.json",
        format="dsjson",
        overwrite=True,
    )


if __name__ == "__main__":
    main()

"""A DSJSON log with every common defect, and a plain Python implementation of its cleaning.

`clean_lines` is the reference implementation that `Select` is compared with.
"""

import json
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

START_TIME = datetime(2026, 5, 1, tzinfo=UTC)
REWARD_COMBINERS = {
    "earliest": lambda values: values[0],
    "sum": sum,
    "average": lambda values: sum(values) / len(values),
    "min": min,
    "max": max,
}


def _format_in_random_zone(time, rng):
    zone = rng.choice(["Z", ".1230000Z", "+02:00", ""])
    if zone == "+02:00":
        time += timedelta(hours=2)
    return f"{time:%Y-%m-%dT%H:%M:%S}{zone}"


def _generate_event(number, time, rng, actions):
    ranking = rng.sample(range(1, len(actions) + 1), len(actions))
    event = {
        "Timestamp": _format_in_random_zone(time, rng),
        "EventId": f"e{number}",
        "a": ranking,
        "c": {
            "User": {"id": f"u{rng.randrange(50)}", "email": f"{number}@example.org", "age": 30},
            "Address": {"street": f"road {number}"},
            "_multi": actions,
        },
        "p": [0.7, *[round(0.3 / (len(actions) - 1), 6)] * (len(actions) - 1)],
        "Client": f"client-{number}",
    }
    if rng.random() < 0.8:
        reward = rng.choice([0, 0, 1, 2.5])
        label = {"_label_cost": -reward, "_label_probability": 0.7, "_label_Action": ranking[0]}
        event = label | {"_labelIndex": ranking[0] - 1} | event
        if reward and rng.random() < 0.7:
            event["o"] = [{"v": reward, "EventId": event["EventId"], "ActionTaken": False}]
    if rng.random() < 0.08:
        event["_skipLearn"] = True
    if rng.random() < 0.03:
        del event["EventId"]
    if rng.random() < 0.02:
        event["Timestamp"] = rng.choice([None, "yesterday"])
    return event


def _generate_late_line(event_id, time, rng):
    line = {"EventId": event_id, "EnqueuedTimeUtc": _format_in_random_zone(time, rng)}
    value = rng.choice([0.5, 1, 3, -1])
    return line | rng.choice(
        [
            {"v": value},
            {"RewardValue": value},
            {"RewardValue": value, "Observations": [{"v": value}, {"v": 0.25}]},
            {"ActionTaken": True},
        ]
    )


def generate_dirty_lines(count, actions=4, features=2):
    """Return the lines of `count` events over ten days.

    They include duplicates, late and unmatched rewards, and truncated lines.
    """
    rng = random.Random(0)
    positioned_lines = []
    catalog = [
        {
            "Item": {
                "id": f"i{i}",
                **{f"f{k}": rng.randrange(1, 999) / 8 for k in range(1, features)},
            }
        }
        for i in range(200)
    ]
    for number in range(count):
        time = START_TIME + timedelta(seconds=number * 864_000 // count)
        event = _generate_event(number, time, rng, rng.sample(catalog, actions))
        records = [event] * rng.choice([*[1] * 12, 2, 3])
        for _ in range(rng.choice([0, 0, 0, 1, 1, 3])):
            reward_time = time + timedelta(
                minutes=rng.choice([1, 7, 50, 200]), seconds=rng.randrange(50)
            )
            event_id = rng.choice([*[event.get("EventId", "none")] * 9, f"stray{number}"])
            records += [_generate_late_line(event_id, reward_time, rng)] * rng.choice([*[1] * 9, 2])
        texts = [json.dumps(record, separators=(",", ":")) for record in records]
        if rng.random() < 0.02:
            texts.append(texts[0][:90])
        for index, text in enumerate(texts):
            # The event stays in order. Its duplicates and rewards are displaced.
            displacement = rng.uniform(-count, count) / 8
            positioned_lines.append((number + displacement if index else number, text))
    return [text for _, text in sorted(positioned_lines)]


def _parse_time(text):
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def clean_lines(lines, since, until, combine, window, is_sampled, loads=json.loads):
    """Return the selected events without personal data, and the other lines' counts by reason."""
    events = []
    event_times = {}
    late_lines = []
    skipped_counts = Counter()
    for line in lines:
        try:
            event = loads(line)
            if "c" not in event:
                late_lines.append((line, event))
                continue
            event_times.setdefault(event.get("EventId"), None)
            time = _parse_time(event["Timestamp"])
            events.append((time, event))
            event_times[event.get("EventId")] = event_times[event.get("EventId")] or time
        except ValueError, TypeError:
            skipped_counts["error"] += 1

    rewards = defaultdict(list)
    confirmed_ids = set()
    seen_lines = set()
    for line, reward in late_lines:
        event_id = reward["EventId"]
        time = _parse_time(reward["EnqueuedTimeUtc"])
        if event_id not in event_times:
            skipped_counts["unmatched_reward"] += 1
        elif event_times[event_id] and time - event_times[event_id] > window:
            skipped_counts["expired_reward"] += 1
        else:
            skipped_counts["joined_reward"] += 1
            if reward.get("ActionTaken"):
                confirmed_ids.add(event_id)
            elif line not in seen_lines:
                entries = reward.get("Observations") or [{"v": reward.get("RewardValue")} | reward]
                rewards[event_id] += [(time, entry["v"]) for entry in entries]
            seen_lines.add(line)

    kept_events = []
    seen_ids = set()
    for time, event in events:
        event_id = event.get("EventId")
        is_duplicate = event_id is not None and event_id in seen_ids
        seen_ids.add(event_id)
        if not since <= time < until:
            skipped_counts["out_of_range"] += 1
        elif not is_sampled(event["c"]["User"]["id"]):
            skipped_counts["not_sampled"] += 1
        elif event.get("_skipLearn") and event_id not in confirmed_ids:
            skipped_counts["skip"] += 1
        elif is_duplicate:
            skipped_counts["duplicate"] += 1
        else:
            _apply_rewards(event, sorted(rewards[event_id], key=lambda reward: reward[0]), combine)
            del event["c"]["User"]["email"], event["c"]["Address"], event["Client"]
            event.pop("_skipLearn", None)
            kept_events.append(event)
    return kept_events, skipped_counts


def _apply_rewards(event, late_rewards, combine):
    """Update the label of `event` with `late_rewards`, (time, value) pairs in time order."""
    logged_cost = event.get("_label_cost")
    rewards = [entry["v"] for entry in event.get("o", ())]
    if logged_cost and "o" not in event:
        rewards = [-logged_cost]
    cost = 0 - REWARD_COMBINERS[combine](rewards + [value for _, value in late_rewards] or [0])
    if cost == logged_cost and not late_rewards:
        return
    event["o"] = event.pop("o", []) + [
        {"v": value, "EnqueuedTimeUtc": _format_utc(time), "JoinedLate": True}
        for time, value in late_rewards
    ]
    record = {"AddedProbability": True} if logged_cost is None else {"LoggedCost": logged_cost}
    event["BeforeJoin"] = [record]
    event["_label_cost"] = cost
    event["_label_probability"] = event["p"][0]
    event["_labelIndex"] = event["a"][0] - 1


def _format_utc(time):
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")

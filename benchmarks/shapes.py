"""Event generators for the workloads. A shape yields each event as legacy JSON and as ujson."""

import random
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

type JsonObject = dict[str, object]
type EventPairs = Iterator[tuple[JsonObject, JsonObject]]  # Each event as (legacy JSON, ujson).


class Sampler:
    """A seeded source of random values."""

    def __init__(
        self, *, seed: int = 0, has_non_ascii: bool = False, has_unique_actions: bool = False
    ):
        self.rng = random.Random(seed)
        self.numpy_rng = np.random.default_rng(seed)
        self.letters = string.ascii_lowercase + ("éñüßждяλ中文語한" if has_non_ascii else "")
        self.has_unique_actions = has_unique_actions

    def sample_word(self, min_length: int, max_length: int) -> str:
        return "".join(self.rng.choices(self.letters, k=self.rng.randint(min_length, max_length)))

    def sample_hex_id(self, digit_count: int) -> str:
        return f"{self.rng.getrandbits(4 * digit_count):0{digit_count}x}"

    def sample_floats(self, count: int, decimals: int, low: float = 0) -> list[float]:
        values: list[float] = self.numpy_rng.uniform(low, 1, count).round(decimals).tolist()
        return values

    def make_field_sampler(
        self, keys: list[str], sample_word: Callable[[], str]
    ) -> Callable[[], JsonObject]:
        """Return a function that samples categorical fields, with 4 to 4,096 values each."""
        columns = [
            (key, [sample_word() for _ in range(4 << 2 * (i % 6))]) for i, key in enumerate(keys)
        ]
        uniform = self.rng.random
        # Squaring makes some values much more common than others, as in real logs.
        return lambda: {key: values[int(uniform() ** 2 * len(values))] for key, values in columns}

    def make_action_sampler(
        self, make_action: Callable[[], JsonObject], pool_size: int
    ) -> Callable[[int], list[JsonObject]]:
        """Return a function that samples actions from a pool, or creates unique ones."""
        if self.has_unique_actions:
            return lambda count: [make_action() for _ in range(count)]
        pool = [make_action() for _ in range(pool_size)]
        return lambda count: self.rng.sample(pool, count)


def generate_catalog_events(
    sampler: Sampler, min_actions: int = 4, max_actions: int = 16
) -> EventPairs:
    """Product recommendations: 4 to 16 actions of 10 short strings."""
    sample_word = partial(sampler.sample_word, 5, 14)
    sample_user = sampler.make_field_sampler(
        ["segment", "device", "country", "city", "referrer", "query"], sample_word
    )
    keys = ["condition", "colour", "category", "brand", "seller", "price_band", "size", "material"]
    sample_details = sampler.make_field_sampler(keys, sample_word)

    def make_product() -> JsonObject:
        return {
            "item": {"id": sampler.sample_hex_id(12), "name": sample_word()},
            "details": sample_details(),
        }

    sample_actions = sampler.make_action_sampler(make_product, 2000)
    while True:
        actions = sample_actions(sampler.rng.randint(min_actions, max_actions))
        yield _make_cb_event(sampler, {"user": sample_user()}, actions)


def generate_news_events(sampler: Sampler) -> EventPairs:
    """News articles: 12 actions of 30 floats, with long ids and fields that VW ignores."""
    sample_word = partial(sampler.sample_word, 3, 10)
    sample_location = sampler.make_field_sampler(
        ["country", "state", "city", "market"], sample_word
    )
    sample_device = sampler.make_field_sampler(["type", "family", "system"], sample_word)
    topics = [sampler.sample_word(4, 12) for _ in range(400)]

    def make_article() -> JsonObject:
        title = [sample_word() for _ in range(6)]
        url = f"https://news.example/{sampler.sample_hex_id(8)}/{'-'.join(title[:5])}"
        scores = dict(
            zip(sampler.rng.sample(topics, 30), sampler.sample_floats(30, 6), strict=True)
        )
        description = {"_title": " ".join(title), "_expires": _sample_timestamp(sampler)}
        return {
            "_tag": url,
            "i": {"constant": 1, "id": url},
            "j": [description, {"topics": scores}],
        }

    sample_actions = sampler.make_action_sampler(make_article, 300)
    while True:
        agent = (
            f"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Build/{sampler.sample_hex_id(24)}"
        )
        shared = {"geo": sample_location(), "agent": {"_ua": agent, **sample_device()}}
        yield _make_cb_event(sampler, shared, sample_actions(12))


def generate_click_events(sampler: Sampler) -> EventPairs:
    """Advertising clicks: 13 integers and 26 categories."""
    counters = [f"I{i}" for i in range(1, 14)]
    sample_categories = sampler.make_field_sampler(
        [f"C{i}" for i in range(1, 27)], partial(sampler.sample_word, 8, 8)
    )
    while True:
        counts = sampler.numpy_rng.lognormal(2, 2, len(counters)).astype(int).tolist()
        yield _make_simple_event(
            sampler, {"i": dict(zip(counters, counts, strict=True)), "c": sample_categories()}
        )


def generate_sparse_events(sampler: Sampler) -> EventPairs:
    """Documents: 30 to 120 floats with all-digit names."""
    while True:
        terms = np.unique(
            sampler.numpy_rng.integers(1, 50_000, sampler.rng.randint(30, 120))
        ).tolist()
        weights = zip(map(str, terms), sampler.sample_floats(len(terms), 8), strict=True)
        yield _make_simple_event(sampler, {"features": dict(weights)})


def generate_dense_events(sampler: Sampler) -> EventPairs:
    """Embeddings: an array of 256 floats."""
    while True:
        yield _make_simple_event(sampler, {"embedding": sampler.sample_floats(256, 6, low=-1)})


def generate_tiny_events(sampler: Sampler) -> EventPairs:
    """Small events of about 200 bytes, where the per-line overhead dominates."""
    sample_word = partial(sampler.sample_word, 4, 10)
    sample_user = sampler.make_field_sampler(["device", "country", "city", "segment"], sample_word)
    sample_page = sampler.make_field_sampler(["layout", "section", "site"], sample_word)
    while True:
        visit = {"hour": sampler.rng.randrange(24), "score": round(sampler.rng.random(), 4)}
        yield _make_simple_event(sampler, {"user": sample_user(), "page": sample_page(), **visit})


def generate_review_events(sampler: Sampler) -> EventPairs:
    """Text of 40 to 300 words, which takes longer to decompress than to parse."""
    vocabulary = np.array([sampler.sample_word(2, 11) for _ in range(30_000)])
    sample_attributes = sampler.make_field_sampler(
        ["product", "shop", "language"], partial(sampler.sample_word, 4, 10)
    )
    while True:
        ranks = sampler.numpy_rng.zipf(1.1, sampler.rng.randint(40, 300)) % len(vocabulary)
        yield _make_simple_event(
            sampler, {"about": sample_attributes(), "body": {"_text": " ".join(vocabulary[ranks])}}
        )


def generate_wide_events(sampler: Sampler, key_count: int) -> EventPairs:
    """One object with `key_count` keys, to measure scaling with the number of keys."""
    names = [f"{sampler.sample_word(4, 8)}{i:06}" for i in range(key_count)]
    while True:
        yield _make_simple_event(
            sampler, {"wide": dict(zip(names, sampler.sample_floats(key_count, 4), strict=True))}
        )


def generate_multi_namespace_events(sampler: Sampler, namespace_count: int) -> EventPairs:
    """`namespace_count` small namespaces, to measure scaling with the size of an event."""
    sample_fields = sampler.make_field_sampler(
        ["kind", "source", "topic"], partial(sampler.sample_word, 4, 10)
    )
    names = [f"n{i:05}" for i in range(namespace_count)]
    while True:
        yield _make_simple_event(
            sampler,
            {name: {**sample_fields(), "vector": sampler.sample_floats(4, 4)} for name in names},
        )


def generate_ccb_events(sampler: Sampler) -> Iterator[JsonObject]:
    """A ccb log, only as DSJSON. It exercises code paths that `SHAPES` do not."""
    rng = sampler.rng
    sample_word = partial(sampler.sample_word, 2, 12)
    sample_user = sampler.make_field_sampler(["plan", "locale", "last search"], sample_word)

    def make_action() -> JsonObject:
        description = {
            "_text": " ".join(sample_word() for _ in range(rng.randint(3, 15))),
            "new": True,
        }
        scores = [rng.gauss(0, 1) for _ in range(4)]
        return {
            "_tag": sample_word(),
            "Article": description,
            "Scores": scores,
            "_owner": {"team": sample_word()},
        }

    sample_actions = sampler.make_action_sampler(make_action, 500)
    while True:
        count = rng.randint(3, 9)
        slot_count = rng.randint(1, 3)
        outcomes = [
            {
                "_id": sampler.sample_hex_id(8),
                "_label_cost": -rng.random(),
                "_a": rng.sample(range(count), 2),
                "_p": [0.75, 0.25],
            }
            for _ in range(slot_count)
        ]
        context = {
            "User": sample_user(),
            "_multi": sample_actions(count),
            "_slots": [{"row": 1}] * slot_count,
        }
        leading_fields = {
            "Timestamp": _sample_timestamp(sampler),
            "EventId": sampler.sample_hex_id(32),
        }
        yield {
            **leading_fields,
            "c": context,
            "_outcomes": outcomes,
            "VWState": {"m": sampler.sample_hex_id(16)},
        }


def _sample_timestamp(sampler: Sampler) -> str:
    minute = sampler.rng.randrange(60)
    ticks = sampler.rng.randrange(10**7)
    return f"2024-03-09T14:{minute:02}:27.{ticks:07}Z"


def _make_simple_event(sampler: Sampler, features: JsonObject) -> tuple[JsonObject, JsonObject]:
    label = 1 if sampler.rng.random() < 0.25 else -1
    return {"_label": label, **features}, {"_label_simple": label, **features}


def _make_cb_event(
    sampler: Sampler, shared: JsonObject, actions: list[JsonObject]
) -> tuple[JsonObject, JsonObject]:
    """Return an epsilon-greedy decision as DSJSON, and as ujson with the same metadata."""
    count = len(actions)
    ranking = sampler.rng.sample(range(1, count + 1), count)
    probabilities = [round(0.2 / count, 8)] * count
    probabilities[0] = round(0.2 / count + 0.8, 8)
    outcome = {"cost": -float(sampler.rng.random() < 0.1), "probability": probabilities[0]}
    leading_fields = {
        "Timestamp": _sample_timestamp(sampler),
        "Version": "1",
        "EventId": sampler.sample_hex_id(32),
        "a": ranking,
    }
    trailing_fields = {"p": probabilities, "VWState": {"m": sampler.sample_hex_id(16)}}
    label = {f"_label_{key}": value for key, value in outcome.items()}
    label |= {"_label_Action": ranking[0], "_labelIndex": ranking[0] - 1}
    legacy = {**label, **leading_fields, "c": {**shared, "_multi": actions}, **trailing_fields}

    examples = [{"_label_cb": {"type": "shared"}, **shared}]
    examples += [{"_label_cb": {"type": "action"}, **features} for features in actions]
    examples[ranking[0]]["_label_cb"] |= outcome
    return legacy, {"_meta": leading_fields | trailing_fields, "_examples": examples}


@dataclass(frozen=True)
class Shape:
    """A named event generator."""

    name: str
    generate_events: Callable[[Sampler], EventPairs]
    has_actions: bool = False  # The legacy form is DSJSON if true, and JSON if false.
    ignored_fields: tuple[str, ...] = ()  # VW skips `_X`; in ujson the key is `_meta_X`.


SHAPES = {
    shape.name: shape
    for shape in [
        Shape("catalog", generate_catalog_events, has_actions=True),
        Shape(
            "news",
            generate_news_events,
            has_actions=True,
            ignored_fields=("title", "expires", "ua"),
        ),
        Shape("clicks", generate_click_events),
        Shape("sparse", generate_sparse_events),
        Shape("dense", generate_dense_events),
        Shape("tiny", generate_tiny_events),
    ]
}

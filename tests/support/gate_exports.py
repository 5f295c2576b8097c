"""Simulated exports of GATE's Learning Framework, and a reference indexer for them."""

import json
import random
from collections import Counter
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

SUFFIXES = {"DET": [""], "ADJ": ["ish", "ful"], "NOUN": ["er", "ion", "s"], "VERB": ["ed", "s"]}
NEXT_TAGS = {"DET": ["ADJ", "NOUN"], "ADJ": ["NOUN"], "NOUN": ["VERB"], "VERB": ["DET", "ADJ"]}
OUT_OF_VOCABULARY_INDEX = 1


def make_attribute(feature, code="A", datatype="nominal", **fields):
    """`code` is A for one value, N for n-grams, or L for a window, which needs `from` and `to`."""
    return {"feature": feature, "featureCode": code, "datatype": datatype, "emb_id": "", **fields}


def _iter_features(attributes):
    for index, attribute in enumerate(attributes):
        code = attribute["featureCode"]
        if code == "L":
            name_suffixes = range(attribute["from"], attribute["to"] + 1)
        else:
            name_suffixes = ["1" if code == "N" else ""]
        for suffix in name_suffixes:
            name = f"Token┆{attribute['feature']}╬{code}{suffix}"
            yield {"name": name, "kind": code, "datatype": attribute["datatype"], "attrid": index}


def write_export(directory, attributes, instances, *, is_sequence):
    """Write crvd.data.json and crvd.meta.json, and return the path of crvd.data.json."""
    features = list(_iter_features(attributes))
    word_counts = [Counter() for _ in features]
    label_counts = Counter()
    lines = []
    for rows, targets in instances:
        lines.append(json.dumps([rows, targets], separators=(",", ":"), ensure_ascii=False) + "\n")
        label_counts.update(targets if is_sequence else [targets])
        columns = zip(*(rows if is_sequence else [rows]), strict=True)
        for feature, counts, values in zip(features, word_counts, columns, strict=False):
            if feature["datatype"] == "nominal":
                for value in values:
                    counts.update(value if isinstance(value, list) else [value])
    meta = {
        "isSequence": is_sequence,
        "linesWritten": len(lines),
        "features": features,
        "featureInfo": {"attributes": attributes},
        "featureStats": {
            feature["name"]: {"stringCounts": counts}
            for feature, counts in zip(features, word_counts, strict=True)
        },
        "targetStats": {"stringCounts": label_counts},
    }
    directory.mkdir(parents=True, exist_ok=True)
    meta_text = json.dumps(meta, ensure_ascii=False) + "\n"
    (directory / "crvd.meta.json").write_bytes(meta_text.encode())
    data_path = directory / "crvd.data.json"
    data_path.write_bytes("".join(lines).encode())
    return data_path


class SentenceGenerator:
    """Synthetic words with Zipf frequencies. A word's suffix indicates its part of speech."""

    def __init__(self, stem_count):
        self.rng = random.Random(0)
        syllables = [consonant + vowel for consonant in "bdgklmnprstvz" for vowel in "aeioué"]
        self._stems = [
            "".join(self.rng.choices(syllables, k=self.rng.randint(1, 3)))
            for _ in range(stem_count)
        ]
        self._cumulative_weights = list(accumulate(1 / rank for rank in range(1, stem_count + 1)))

    def generate_sentence(self, length):
        """Return the words of a sentence and their part-of-speech tags."""
        words = []
        tags = []
        tag = "DET"
        for stem in self.rng.choices(self._stems, cum_weights=self._cumulative_weights, k=length):
            base = self.rng.choice(["the", "a"]) if tag == "DET" else stem
            words.append(base + self.rng.choice(SUFFIXES[tag]))
            tags.append(tag)
            tag = self.rng.choice(NEXT_TAGS[tag])
        return words, tags


class Task(NamedTuple):
    """A learning task: the attributes of its export, and a generator of its instances."""

    attributes: list[dict]
    generate_instance: Callable[[], tuple]
    is_sequence: bool = False

    def write_export(self, directory, instance_count):
        instances = (self.generate_instance() for _ in range(instance_count))
        return write_export(directory, self.attributes, instances, is_sequence=self.is_sequence)


def make_tagging_task(stem_count=4000, window=range(-3, 3), lengths=range(3, 33)):
    """Part-of-speech tagging, from windows of words and their suffixes."""
    generator = SentenceGenerator(stem_count)
    bounds = {"from": window[0], "to": window[-1]}
    # For each feature, its start offset in the word and its embedding ID.
    features = {"string": (0, "token"), "suf2": (-2, "suf"), "suf3": (-3, "suf")}

    def generate_instance():
        words, tags = generator.generate_sentence(generator.rng.choice(lengths))
        rows = [
            [
                words[index + step][start:] if 0 <= index + step < len(words) else ""
                for start, _ in features.values()
                for step in window
            ]
            for index in range(len(words))
        ]
        return rows, tags

    attributes = [
        make_attribute(name, "L", emb_id=embedding_id, **bounds)
        for name, (_, embedding_id) in features.items()
    ]
    return Task(attributes, generate_instance, is_sequence=True)


def make_sentiment_task():
    """Classification of a list of words, one of which determines the label."""
    generator = SentenceGenerator(20_000)

    def generate_instance():
        words, _ = generator.generate_sentence(generator.rng.randint(5, 35))
        label = generator.rng.choice(["pos", "neg"])
        return [[*words, "superb" if label == "pos" else "dreary"]], label

    return Task([make_attribute("string", "N", emb_id="token")], generate_instance)


def make_numeric_task(column_count=34):
    """Classification of numbers by the sign of their sum."""
    rng = random.Random(0)

    def generate_instance():
        row = [round(rng.uniform(-1, 1), 5) for _ in range(column_count)]
        return row, "high" if sum(row) > 0 else "low"

    attributes = [make_attribute(f"x{index}", datatype="numeric") for index in range(column_count)]
    return Task(attributes, generate_instance)


def write_example_export(directory):
    """Write the export that examples/data/tagger contains."""
    task = make_tagging_task(stem_count=30, window=range(1), lengths=range(3, 8))
    return task.write_export(directory, 100)


def index_export(path, meta):
    """Replace each word and label of an export by its index, in plain Python."""
    word_indices = {
        key: {word: index for index, word in enumerate(vocabulary.words)}
        for key, vocabulary in meta.vocabularies.items()
    }
    label_indices = {label: index for index, label in enumerate(meta.labels)}

    def index_value(column, value):
        indices = word_indices.get(column.vocabulary)
        if indices is None:
            return value
        if isinstance(value, list):
            return [indices.get(word, OUT_OF_VOCABULARY_INDEX) for word in value]
        return indices.get(value, OUT_OF_VOCABULARY_INDEX)

    def index_row(row):
        return [index_value(column, value) for column, value in zip(meta.columns, row, strict=True)]

    def index_instance(features, target):
        if meta.is_sequence:
            return [[*map(index_row, features)], [label_indices[label] for label in target]]
        return [index_row(features), label_indices[target]]

    with path.open(encoding="utf-8") as file:
        return [index_instance(*json.loads(line)) for line in file]

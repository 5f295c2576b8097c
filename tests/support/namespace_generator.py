"""Random namespaces of features, for comparing scores with VW."""


def generate_namespaces(rng):
    def generate_features():
        return {f"f{rng.randrange(9)}": round(rng.uniform(-1, 1), 2) for _ in range(3)}

    names = rng.sample(["a", "also", "b", "c", "Z", "\t", ""], rng.randint(1, 4))
    example = {name: generate_features() for name in names}
    if rng.random() < 0.3:  # A namespace that contains another of the same feature group.
        example["alpha"] = {"x": 0.5, "again": generate_features(), "y": "s", "bits": [0.5, -0.25]}
    return example | {"top": 0.5}

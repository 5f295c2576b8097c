"""JSON numbers of every length and notation."""

import random

import numpy as np


def generate_numbers():
    rng = random.Random(0)
    for integer_digits in range(1, 21):
        for fraction_digits in range(24):
            for _ in range(6):
                digits = str(rng.randrange(10 ** (integer_digits - 1), 10**integer_digits))
                if integer_digits == 1 and rng.random() < 0.5:
                    digits = "0"
                if fraction_digits:
                    digits += "." + str(
                        rng.randrange(1, 10 ** rng.randint(1, fraction_digits))
                    ).zfill(fraction_digits)
                yield rng.choice(["", "-"]) + digits + rng.choice(["", "", "", "e-3", "E+2"])
    # Next to the midpoint of two float32 values, where a 1-bit float64 error changes the result.
    for _ in range(3000):
        low = np.float32(rng.uniform(-4, 4))
        midpoint = (float(low) + float(np.nextafter(low, np.float32(9)))) / 2
        yield repr(float(np.nextafter(midpoint, rng.choice([-9, 9]))))


NUMBERS = [text for text in generate_numbers() if float(text)]

"""What the model and its reference both compute."""

import os

import numpy as np

SIZE, STEPS = int(os.environ.get("MODEL_SIZE", "512")), 20
WIND, DIFFUSIVITY = 0.4, 0.1  # in cells and steps


def initial_tracer(size: int) -> np.ndarray:
    x, y = np.meshgrid(*[np.linspace(-1, 1, size)] * 2, indexing="ij")
    return np.exp(-50 * (x**2 + y**2))

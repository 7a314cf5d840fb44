"""A toy flow model, for causes.py: a dozen stages of different costs, on one rank or on several."""

import copy
import functools
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np

SWEEPS = 4
NAMES = [f"tracer_{number}" for number in range(400)]


class Model:
    def __init__(self, world=None):
        self.world, self.rank = world, world.rank if world else 0
        self.u = 1 + np.arange(65536) * 7919 % 1000 / 1000
        self.settings = {name: {"bounds": [0, 1], "unit": "kg"} for name in NAMES}
        self.known = set(NAMES)

    def advect(self):
        return np.minimum(self.u[1:], self.u[:-1]).sum()

    def smooth(self):
        values = self.u[:6000].tolist()
        for _ in range(SWEEPS):
            values = sweep(values)
        return values[-1]

    def configure(self):
        return len(copy.copy(self.settings))

    def radiation(self):
        return relax(5000) + sum(absorption(band) for band in range(40))

    def active(self):
        return sum(name.endswith("00") and is_valid(name) for name in NAMES)

    def registered(self):
        return sum(name in self.known for name in NAMES * 3)

    def chemistry(self):
        return np.exp(-self.u[::2]).sum()

    def output(self):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(encode, self.u).result()

    def exchange(self):
        return self.world.allreduce(self.u[:16].sum()) if self.world else 0

    def step(self):
        total = self.advect() + self.smooth() + self.configure() + self.radiation()
        total += self.active() + self.registered() + self.chemistry() + self.output()
        return total + self.exchange()


def sweep(values):
    return [0.9 * value + 0.1 for value in values]


def relax(iterations):
    x = 1.0
    for number in range(iterations):
        x = 0.5 * (x + (number + 1) / x)
    return x


@functools.cache
def absorption(band):
    return sum(1 / (band + line + 1) for line in range(300))


def is_valid(name):
    return all(re.fullmatch(r"[a-z]+|\d+", part) for part in name.split("_") * 3)


def encode(u):
    return len(",".join(map(str, u[:300].tolist())))

"""A toy particle code, for causes.py: a thin layer of Python over C."""

import _particles


class Simulation:
    def __init__(self):
        self.masses = [1.0 + number % 7 for number in range(6000)]

    def minimize(self):
        return _particles.minimize(40000)

    def step(self):
        return _particles.step(self.masses) + self.minimize()

"""A toy particle code, for causes.py. On several ranks, each has particles of its own."""

import functools
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from particles import settings, tools

log = logging.getLogger(__name__)


class Simulation:
    def __init__(self, world=None):
        self.world, self.rank = world, world.rank if world else 0
        self.x, self.v = np.random.default_rng(0).random((2, settings.COUNT, 3))
        self.species = [{"name": f"s{n}", "mass": 1 + n % 7} for n in range(300)]
        self.pool = ThreadPoolExecutor(1)

    @functools.cached_property
    def masses(self):
        return np.array([one["mass"] for one in self.species * 4])

    def kinetic_energy(self):
        return np.einsum("ij,ij", self.v, self.v) + sum(self.masses[n] for n in range(12))

    def neighbours(self):
        cells = {}
        for number, cell in enumerate((self.x[:, 0] * 8).astype(int).tolist()):
            cells.setdefault(cell, []).append(number)
        return len(cells)

    def bonds(self):
        return sum(tools.spring(length) for length in self.x[:150, 0].tolist())

    def coulomb(self):
        charges = {"s0": 1, "s1": -1}
        return sum(tools.charge_of(one["name"], charges) for one in self.species * 8)

    def pairs(self, near=120):
        gaps = self.x[:near, None] - self.x[None, :near]
        return np.sqrt((gaps * gaps).sum(axis=2)).sum()

    def constrain(self):
        error = 1.0
        while error > settings.TOLERANCE:
            error -= 0.001 * error
        return error

    def thermostat(self):
        log.debug("velocities %s", self.v[:40])
        return self.v.std()

    def checkpoint(self):
        size = self.pool.submit(tools.compress, self.x[:500]).result()
        return size + tools.metadata(self.species)

    def halo(self):
        edge = self.x[: settings.HALO].tolist()
        return len(self.world.sendrecv(edge, 1 - self.rank))

    def momentum(self):
        return self.world.allreduce(self.v.sum(axis=0))[0]

    def parameters(self):
        return len(self.world.bcast(self.species[:5]))

    def step(self):
        total = self.kinetic_energy() + self.neighbours() + self.bonds() + self.coulomb()
        total += self.pairs() + self.constrain() + self.thermostat() + self.checkpoint()
        if self.world:
            total += self.halo() + self.momentum() + self.parameters()
        return total

"""Selects features with a genetic algorithm."""

from collections.abc import Callable

import numpy as np

from calibration.arrays import Mask

POPULATION, CROSSOVER, MUTATION = 70, 0.5, 0.2
_GENERATIONS = 60


def evolve(cost: Callable[[Mask], float], genes: int, seed: int) -> Mask:
    """The cheapest selection found. Parents win a duel; the best of all always survives."""
    random = np.random.default_rng(seed)
    population = random.random((POPULATION, genes)) < 0.5
    for _ in range(_GENERATIONS):
        ranked = np.array(sorted(population, key=cost))
        mothers, fathers = ranked[random.integers(POPULATION, size=(2, 2, POPULATION)).min(axis=0)]
        crossing = random.random((POPULATION, 1)) < CROSSOVER
        from_father: Mask = crossing & (random.random(ranked.shape) < 0.5)
        population = np.asarray(np.where(from_father, fathers, mothers))
        mutants = np.flatnonzero(random.random(POPULATION) < MUTATION)
        population[mutants, random.integers(genes, size=len(mutants))] ^= True
        population[0] = ranked[0]
    return np.array(min(population, key=cost))

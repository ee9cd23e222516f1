"""The libraries' global generators, from which an estimator with no `random_state` may draw."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed them for the block, and leave the caller's own streams as they were."""
    states, torch = (random.getstate(), np.random.get_state()), sys.modules.get("torch")
    try:
        with torch.random.fork_rng(devices=[]) if torch else nullcontext():
            seed_globals(seed)
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])

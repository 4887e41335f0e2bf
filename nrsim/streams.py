"""Random streams keyed by purpose and entity, so that no draw can shift another."""

from dataclasses import dataclass
from hashlib import blake2b
from zlib import crc32

import numpy as np


@dataclass(frozen=True)
class Streams:
    """The randomness of one drop. Training drops are apart from those of every run, whatever its seed."""

    seed: int
    drop: int
    training: bool = False

    def get(self, purpose: str, *entity: int) -> np.random.Generator:
        """A fresh generator; the same key gives the same numbers in any process."""
        key = (int(self.training), self.drop, crc32(purpose.encode()), *entity)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def uniform(self, purpose: str, *entity: int) -> float:
        """One number from 0 up to 1. It takes far less time than making a generator does."""
        key = " ".join(map(str, (self.seed, int(self.training), self.drop, purpose, *entity)))
        return int.from_bytes(blake2b(key.encode(), digest_size=6).digest()) / 2**48

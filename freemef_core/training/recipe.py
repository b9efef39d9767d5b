"""What decides a training run's outcome."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    steps: int = 13_000
    brackets: int = 2400
    seed: int = 0
    learning_rate: float = 1.5e-3
    precision: str = "float32"

"""What decides a training run's outcome."""

from dataclasses import dataclass

from ..base.errors import FreeMEFError


@dataclass(frozen=True)
class Recipe:
    preset: str = "bundled"
    steps: int = 13_000
    seed: int = 0
    learning_rate: float = 1.5e-3
    precision: str = "float32"
    batch: int = 4  # crops a step, on each device
    crop: int = 128
    brackets: int = 1200  # how many to render, for the bundled preset

    def __post_init__(self) -> None:
        if min(self.steps, self.brackets, self.batch) < 1 or self.seed < 0 or not self.learning_rate > 0:
            raise FreeMEFError("Steps, brackets, batch and the learning rate must be above 0, and the seed at least 0.")
        if self.preset == "bundled" and self.crop not in (32, 64, 96, 128):
            raise FreeMEFError(f"The bundled preset cannot take crops of {self.crop}. Use 32, 64, 96 or 128.")
        if self.crop < 8 or self.crop % 8:
            raise FreeMEFError(f"Crops cannot be {self.crop} pixels. Use a multiple of 8.")


PRESETS = {"bundled": Recipe(), "paper": Recipe("paper", steps=300_000, learning_rate=2e-4, crop=256)}

"""How much evidence weighted rows hold."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SampleSize:
    weight_kind: str
    row_count: int  # with a weight above zero
    effective_count: float  # Kish's for survey weights; the sum of frequency weights

    def __post_init__(self) -> None:
        if not (self.row_count > 0 and self.effective_count > 0):
            raise ValueError("a sample size must be positive")

"""The part of a rotation that a model stores."""

from dataclasses import dataclass

from pcakit.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class StoredRotation:
    method: str
    score_weights: Array  # k × k: the unwhitened scores times this are the rotated scores

    @property
    def component_names(self) -> list[str]:
        return [f"RC{number}" for number in range(1, self.score_weights.shape[1] + 1)]

"""Ten times the rows, and ten times the columns: growth of time against what the method needs."""

from benchmarks.data import Workload, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import fit_pcakit


def create_growth_case(
    name: str, small: tuple[int, int], large: tuple[int, int], expected: int
) -> Case:
    return Case(
        f"{name}: from {small} to {large}, at most {expected} times as long",
        0,
        lambda: (Workload(generate_matrix(*small), 10), Workload(generate_matrix(*large), 10)),
        lambda pair: fit_pcakit(pair[1]),
        {},
        floors={"the smaller": lambda pair: fit_pcakit(pair[0])},
    )


CASES = [
    create_growth_case("tall", (100_000, 50), (1_000_000, 50), 10),
    create_growth_case("tall", (100_000, 50), (100_000, 500), 100),
    create_growth_case("wide", (50, 40_000), (50, 400_000), 10),
    create_growth_case("wide", (50, 40_000), (500, 40_000), 100),
    create_growth_case("large", (4_000, 3_000), (40_000, 3_000), 10),
    create_growth_case("large", (4_000, 3_000), (4_000, 30_000), 10),
]

"""What recording adds to a step of CuPy, JAX and TensorFlow."""

from collections.abc import Callable, Iterator
from statistics import median

from support.frameworks import FRAMEWORKS

from . import PROGRAMS, Row, differences, interleaved, ratios, require_whole

ROUNDS = 3
NAMES = {"cupy": "CuPy", "jax": "JAX", "tensorflow": "TensorFlow"}


def microseconds(framework: str, steps: int, traced: bool) -> Callable[[], float]:
    def once() -> float:
        program = PROGRAMS / "framework_steps.py"
        run = FRAMEWORKS[framework].run(program, framework, steps, traced=traced)
        require_whole(run.stderr)
        return 1e6 * float(run.stdout)

    return once


def measure(scale: float) -> Iterator[Row]:
    for framework, name in NAMES.items():
        contestants = [microseconds(framework, int(500 * scale), it) for it in (False, True)]
        plain, traced = interleaved(ROUNDS, *contestants)
        added = median(differences(traced, plain))
        measured = f"{added:.0f} µs added to {median(plain):.0f} µs"
        work = f"A {name} step of two tiny operators"
        yield Row(work, ratios(traced, plain), "× untraced", measured=measured)

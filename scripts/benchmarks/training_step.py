"""The CPU time that the shim adds to a PyTorch training step, beside PyTorch's own recorder."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from statistics import median

from support import simulator, start, torch_python

from . import PROGRAMS, Row, differences, interleaved, ratios, require_whole

ROUNDS = 5
STEPS_A_TURN = 10
WARM_UP_STEPS = 12
UNIT = "× `_record_memory_history()`"


def trainer(
    cleanup: ExitStack, *arguments: str, traced: bool = False, **env: str
) -> Callable[[int], float]:
    """Starts a process, and returns a function that has it take steps and gives ms for each."""
    ours, theirs = socket.socketpair()
    python = torch_python()
    with theirs:
        run = start(
            *(python, PROGRAMS / "training_steps.py", *arguments),
            traced=traced,
            gpu=simulator(python),
            env={"OMP_NUM_THREADS": 1, "PYTHONHASHSEED": 0, **env},
            stdin=theirs.fileno(),
        )
    cleanup.callback(run.kill)
    channel = cleanup.enter_context(cleanup.enter_context(ours).makefile("rw"))

    def train(steps: int) -> float:
        print(steps, file=channel, flush=True)
        if not (answer := channel.readline()):
            raise RuntimeError(f"the training process ended:\n{run.stderr}")
        require_whole(run.stderr)
        return 1000 * float(answer)

    return train


def measure(scale: float) -> Iterator[Row]:
    turns = max(2, int(12 * scale))
    with ExitStack() as cleanup:
        trainers = [
            trainer(cleanup),
            trainer(cleanup, "history"),
            trainer(cleanup, traced=True),
            trainer(cleanup, traced=True, MEMTRACE_EVENTS="memory"),
            trainer(cleanup, traced=True, MEMTRACE_GPU_TIME="1"),
        ]
        for train in trainers:
            train(WARM_UP_STEPS)
        # The differences are a tenth of a step, so turns are short enough to share the same noise.
        bare, *others = interleaved(ROUNDS * turns, *map(one_turn, trainers))

    def added(times: list[float]) -> list[float]:
        extra = differences(times, bare)
        return [median(extra[at : at + turns]) for at in range(0, len(extra), turns)]

    history, everything, memory, timed = map(added, others)
    for work, ours, target in [
        ("CPU added to a PyTorch training step, every event and stack", everything, 0.5),
        ("The same with `MEMTRACE_EVENTS=memory`", memory, 0.3),
        ("The same with `MEMTRACE_GPU_TIME=1`", timed, None),
    ]:
        measured = (
            f"{median(ours):.2f} ms; {median(history):.2f} ms; a step is {median(bare):.1f} ms"
        )
        yield Row(work, ratios(ours, history), UNIT, at_most=target, measured=measured)

    shapes, peer = [cost_of_shapes(turns) for _ in range(3 + int(12 * scale))], median(history)
    measured = f"{median(shapes):.2f} ms; {peer:.2f} ms"
    results = [cost / peer for cost in shapes]
    yield Row("What shapes and layers add to the first", results, UNIT, 0.03, measured=measured)


def cost_of_shapes(turns: int) -> float:
    """Two like processes can differ by more than this, so each round has new ones."""
    with ExitStack() as cleanup:
        trainers = [trainer(cleanup, traced=True, MEMTRACE_SHAPES=value) for value in "10"]
        for train in trainers:
            train(WARM_UP_STEPS)
        return median(differences(*interleaved(2 * turns, *map(one_turn, trainers))))


def one_turn(train: Callable[[int], float]) -> Callable[[], float]:
    return lambda: train(STEPS_A_TURN)

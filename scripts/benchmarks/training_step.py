"""The CPU time that the shim adds to a PyTorch training step, beside PyTorch's own recorder."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from statistics import median
from typing import Optional

from support import simulator, start, torch_python, trace_torch

from . import PROGRAMS, Row, differences, interleaved, ratios, require_whole

ROUNDS = 5
STEPS_A_TURN = 10
WARM_UP_STEPS = 12
# The recorder's ring is full by then, as it is for most of a real job.
RECORDER_WARM_UP_STEPS = 150
UNIT = "× PyTorch's recorder"
MODELS = {"wide": "4 layers of width 256", "deep": "6 layers of width 128"}
DEFAULT_BUDGET = 2 << 30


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


def one_round(model: str, turns: int, *settings: dict[str, str]) -> list[float]:
    """A plain step's ms, and what is added by the recorder, by the recorder with Python's stacks
    alone, and by the shim with each of the settings.

    Two like processes can differ by a tenth of the recorder's cost, so each round has new ones.
    """
    choice = f"--model={model}"
    with ExitStack() as cleanup:
        recorders = [trainer(cleanup, choice, f"--recorder={it}") for it in ("all", "python")]
        traced = [trainer(cleanup, choice, traced=True, **env) for env in settings]
        trainers = [trainer(cleanup, choice), *recorders, *traced]
        for train in trainers:
            train(RECORDER_WARM_UP_STEPS if train in recorders else WARM_UP_STEPS)
        # The differences are a tenth of a step, so turns are short enough to share the same noise.
        bare, *others = interleaved(turns, *map(one_turn, trainers))
    return [median(bare), *(median(differences(times, bare)) for times in others)]


def row(
    work: str, ours: list[float], theirs: list[float], step: float, target: Optional[float]
) -> Row:
    measured = f"{median(ours):.2f} ms; {median(theirs):.2f} ms; a step is {step:.1f} ms"
    return Row(work, ratios(ours, theirs), UNIT, target, measured=measured)


def log_growth(model: str, step_ms: float) -> Row:
    """The simulated device takes no time, so a real one is never given work faster than this."""
    steps, program = (100, 600), PROGRAMS / "training_steps.py"
    logs = [trace_torch(program, f"--model={model}", f"--steps={count}").log for count in steps]
    each = (logs[1].stat().st_size - logs[0].stat().st_size) / (steps[1] - steps[0])
    per_second = 1000 * each / step_ms
    # A log starts to fold when an eighth of its budget is left.
    seconds = DEFAULT_BUDGET * 7 / 8 / per_second
    measured = f"{each / 1000:.0f} KB a step; it starts to fold after {seconds:.0f} s"
    return Row("What that job writes", [per_second / 1e6], "MB a second", measured=measured)


def measure(scale: float) -> Iterator[Row]:
    turns = max(2, int(12 * scale))
    variants = [("MEMTRACE_EVENTS", "memory", 0.3), ("MEMTRACE_GPU_TIME", "1", None)]
    for model, about in MODELS.items():
        settings = [{name: value} for name, value, _ in variants if model == "wide"]
        rounds = [one_round(model, turns, {}, *settings) for _ in range(ROUNDS)]
        steps, recorder, python, ours, *others = map(list, zip(*rounds))
        step = median(steps)
        yield row(f"CPU added to a PyTorch training step, {about}", ours, recorder, step, 0.35)
        yield row('The same, over the recorder with `stacks="python"`', ours, python, step, 0.6)
        yield log_growth(model, step + median(ours))
        if model != "wide":
            continue
        for (name, value, target), added in zip(variants, others):
            yield row(f"CPU added with `{name}={value}`", added, recorder, step, target)
        shapes, peer = [cost_of_shapes(turns) for _ in range(3 + int(6 * scale))], median(recorder)
        measured = f"{median(shapes):.2f} ms; {peer:.2f} ms"
        results = [cost / peer for cost in shapes]
        yield Row("The part that is for shapes and layers", results, UNIT, 0.03, measured=measured)


def cost_of_shapes(turns: int) -> float:
    """This is less than two like processes can differ by, so it needs many short rounds."""
    with ExitStack() as cleanup:
        trainers = [trainer(cleanup, traced=True, MEMTRACE_SHAPES=value) for value in "10"]
        for train in trainers:
            train(WARM_UP_STEPS)
        return median(differences(*interleaved(turns, *map(one_turn, trainers))))


def one_turn(train: Callable[[int], float]) -> Callable[[], float]:
    return lambda: train(STEPS_A_TURN)

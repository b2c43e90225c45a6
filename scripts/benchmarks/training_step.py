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
RECORDERS = {
    "all": "× the recorder with `max_entries=100000`",
    "python": '× the same with `stacks="python"`',
    "unlimited": "× the recorder with no limit",
}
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


def one_round(model: str, turns: int, peers: list[str], *settings: dict[str, str]) -> list[float]:
    """A plain step's ms, and what each of the recorders and of the shim's settings adds.

    Two like processes can differ by a tenth of the recorder's cost, so each round has new ones.
    """
    choice = f"--model={model}"
    with ExitStack() as cleanup:
        recorders = [trainer(cleanup, choice, f"--recorder={it}") for it in peers]
        traced = [trainer(cleanup, choice, traced=True, **env) for env in settings]
        trainers = [trainer(cleanup, choice), *recorders, *traced]
        for train in trainers:
            train(RECORDER_WARM_UP_STEPS if train in recorders else WARM_UP_STEPS)
        # The differences are a tenth of a step, so turns are short enough to share the same noise.
        bare, *others = interleaved(turns, *map(one_turn, trainers))
    return [median(bare), *(median(differences(times, bare)) for times in others)]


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


def measure_model(model: str, scale: float, has_variants: bool) -> Iterator[Row]:
    turns, peers = max(2, int(12 * scale)), list(RECORDERS)[: 3 if has_variants else 2]
    variants = [("MEMTRACE_EVENTS", "memory", 0.3), ("MEMTRACE_GPU_TIME", "1", None)] * has_variants
    settings = [{}, *({name: value} for name, value, _ in variants)]
    rounds = [one_round(model, turns, peers, *settings) for _ in range(ROUNDS)]
    steps, *added = map(list, zip(*rounds))
    theirs, (ours, *others) = dict(zip(peers, added)), added[len(peers) :]

    def row(work: str, cost: list[float], peer: str, target: Optional[float]) -> Row:
        measured = f"{median(cost):.2f} ms; {median(theirs[peer]):.2f} ms"
        return Row(work, ratios(cost, theirs[peer]), RECORDERS[peer], target, measured=measured)

    first = row(f"CPU added to a PyTorch training step, {MODELS[model]}", ours, "all", 0.35)
    first.measured += f"; a step is {median(steps):.1f} ms"
    yield first
    yield row("The same", ours, "python", 0.6)
    if has_variants:
        yield row("The same", ours, "unlimited", 0.5)
        for (name, value, target), cost in zip(variants, others):
            yield row(f"The same with `{name}={value}`", cost, "unlimited", target)
        shapes = [cost_of_shapes(turns) for _ in range(3 + int(6 * scale))]
        peer = median(theirs["unlimited"])
        measured, results = f"{median(shapes):.2f} ms; {peer:.2f} ms", [it / peer for it in shapes]
        work = "The part that is for shapes and layers"
        yield Row(work, results, RECORDERS["unlimited"], 0.03, measured=measured)
    yield log_growth(model, median(steps) + median(ours))


def measure(scale: float) -> Iterator[Row]:
    yield from measure_model("wide", scale, has_variants=True)
    yield from measure_model("deep", scale, has_variants=False)


def cost_of_shapes(turns: int) -> float:
    """This is less than two like processes can differ by, so it needs many short rounds."""
    with ExitStack() as cleanup:
        trainers = [trainer(cleanup, traced=True, MEMTRACE_SHAPES=value) for value in "10"]
        for train in trainers:
            train(WARM_UP_STEPS)
        return median(differences(*interleaved(turns, *map(one_turn, trainers))))


def one_turn(train: Callable[[int], float]) -> Callable[[], float]:
    return lambda: train(STEPS_A_TURN)

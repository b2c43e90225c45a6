"""`cases.py NAME[=ALLOC_CONF][@MIB]...` runs each case in a forked process, which saves importing
PyTorch again. A case prints one JSON line with its pid and PyTorch's own statistics. `@MIB` is
another card, of which the context takes 300 MiB."""

import collections
import contextlib
import ctypes
import json
import os
import random
import sys
import traceback

import torch
from torch import nn

MIB = 1 << 20


def block(mebibytes: float) -> torch.Tensor:
    return torch.zeros(int(mebibytes * MIB), dtype=torch.uint8, device="cuda")


def train(model: nn.Module, batch: torch.Tensor, optimizer: torch.optim.Optimizer) -> torch.Tensor:
    optimizer.zero_grad()
    output: torch.Tensor = model(batch)
    output.square().mean().backward()  # type: ignore[no-untyped-call]
    optimizer.step()
    return output.detach()


def mlp() -> tuple[nn.Module, torch.optim.Optimizer]:
    model = nn.Sequential(nn.Linear(512, 4096), nn.GELU(), nn.Linear(4096, 512)).cuda()
    return model, torch.optim.Adam(model.parameters())


def steady() -> None:
    model, optimizer = mlp()
    for _ in range(12):
        train(model, torch.randn(2048, 512, device="cuda"), optimizer)


def random_batches() -> None:
    model, optimizer = mlp()
    for _ in range(25):
        train(model, torch.randn(random.randrange(100, 20000), 512, device="cuda"), optimizer)


def feature_cache() -> None:
    model, optimizer = mlp()
    recent: collections.deque[torch.Tensor] = collections.deque(maxlen=12)
    for step in range(30):
        rows = 2000 + 500 * step + random.randrange(1000)
        recent.append(train(model, torch.randn(rows, 512, device="cuda"), optimizer)[:4096].clone())


def decoding() -> None:
    for _ in range(6):
        shape = (random.randrange(4, 32), random.randrange(64, 1024), 1024)
        caches = [torch.zeros(shape, device="cuda") for _ in range(4)]
        for _ in range(random.randrange(5, 15)):
            for layer, cache in enumerate(caches):
                caches[layer] = torch.cat([cache, cache[:, :16] * 2], dim=1)


def two_streams() -> None:
    streams = [torch.cuda.current_stream(), torch.cuda.Stream()]  # type: ignore[no-untyped-call]
    live: list[torch.Tensor] = []
    for turn in range(1500):
        if len(live) > random.randrange(80):
            live.pop(random.randrange(len(live))).record_stream(random.choice(streams))
        else:
            with torch.cuda.stream(random.choice(streams)):
                live.append(block(2 ** random.uniform(-12, 7.5)))
        if turn == 500:
            torch.cuda.empty_cache()


def a_stream_that_lags() -> None:
    os.environ["RIG_PENDING_QUERIES"] = "6"
    side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    for _ in range(200):
        block(random.uniform(20, 120)).record_stream(side)


def graphs() -> None:
    model, optimizer = mlp()
    pool, captured = torch.cuda.graph_pool_handle(), []
    for index, rows in enumerate((9000, 5000, 700, 3000)):
        batch = torch.randn(rows, 512, device="cuda")
        captured.append(torch.cuda.CUDAGraph())
        model(batch)
        with torch.no_grad(), torch.cuda.graph(captured[-1], pool=pool if index < 3 else None):
            model(batch)
    for _ in range(8):
        random.choice(captured).replay()
        train(model, torch.randn(random.randrange(100, 15000), 512, device="cuda"), optimizer)


def a_mem_pool() -> None:
    model, optimizer = mlp()
    pool = torch.cuda.MemPool()
    for _ in range(12):
        train(model, torch.randn(random.randrange(100, 15000), 512, device="cuda"), optimizer)
        with torch.cuda.use_mem_pool(pool), torch.no_grad():
            model(torch.randn(random.randrange(100, 15000), 512, device="cuda"))


def graph_trees() -> None:
    model, optimizer = mlp()
    fast = torch.compile(model, backend="cudagraphs", dynamic=False)
    for rows in (9000, 3000) * 4:
        torch.compiler.cudagraph_mark_step_begin()
        train(fast, torch.randn(rows, 512, device="cuda"), optimizer)


def a_stream_far_behind() -> None:
    os.environ["RIG_PENDING_QUERIES"] = "12"
    side = torch.cuda.Stream()
    for _ in range(80):
        block(random.choice((16, 24, 40))).record_stream(side)


def too_large() -> None:
    weights = block(1000)
    block(1000).add_(weights)  # fails: demand


def leaking() -> None:
    model, optimizer = mlp()
    kept = []
    while True:
        kept.append(block(60))  # holds: leak
        train(model, torch.randn(256, 512, device="cuda"), optimizer)


def leaking_fast() -> None:
    model, optimizer = mlp()
    kept = []
    while True:
        train(model, torch.randn(256, 512, device="cuda"), optimizer)
        kept.append(torch.zeros(350 * MIB, dtype=torch.uint8, device="cuda"))  # holds: fast


def beside_another_process() -> None:
    os.environ["RIG_HIDDEN_MB"] = "1300"
    block(600)


def finding_a_batch_size() -> None:
    model, optimizer = mlp()
    rows = 1 << 18
    for _ in range(12):
        try:
            train(model, torch.randn(rows, 512, device="cuda"), optimizer)
        except torch.OutOfMemoryError:
            rows //= 2


def limited() -> None:
    torch.cuda.set_per_process_memory_fraction(0.25)
    weights = block(300)
    block(300).add_(weights)


def another_library() -> None:
    block(1500)
    ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), 1000 * MIB)


def held_by_a_graph() -> None:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        block(1200)
    block(1000)


def flushing() -> None:
    for _ in range(80):
        block(40)
        torch.cuda.empty_cache()  # flushes


def rounded_up() -> None:
    held = [block(65) for _ in range(5)]
    held[0].add_(held[1])


def outgrowing() -> None:
    model, optimizer = mlp()
    for step in range(30):
        train(model, torch.randn(16, 512, device="cuda"), optimizer)
        block(600 + 10 * step)  # outgrows


def snapshots() -> None:
    model, optimizer = mlp()
    train(model, torch.randn(3000, 512, device="cuda"), optimizer)
    torch.cuda.memory._dump_snapshot(f"{os.getpid()}-bare.pickle")
    before = torch.cuda.memory_stats()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.reset_accumulated_memory_stats()
    torch.cuda.memory._record_memory_history(stacks="python")
    with open(f"{os.getpid()}-bare.json", "w") as file:
        json.dump(before, file)
    kept = []
    for step in range(12):
        kept.append(block(8.3))  # holds: snapshot
        train(model, torch.randn(random.randrange(100, 4000), 512, device="cuda"), optimizer)
        if step == 5:
            torch.cuda.empty_cache()
    with contextlib.suppress(torch.OutOfMemoryError):
        block(1700)  # fails: snapshot
    torch.cuda.memory._dump_snapshot(f"{os.getpid()}.pickle")
    report(died=False)


def report(died: bool) -> None:
    stats = torch.cuda.memory_stats()
    print(json.dumps({"pid": os.getpid(), "died": died, **stats}), flush=True)
    os._exit(0)


def run(case: str) -> None:
    case, _, capacity = case.partition("@")
    name, _, conf = case.partition("=")
    if capacity:
        os.environ.update(RIG_CAPACITY_MB=capacity, RIG_CONTEXT_MB="300")
    if conf:
        torch._C._accelerator_setAllocatorSettings(conf)
    random.seed(0)
    try:
        globals()[name]()
    except torch.OutOfMemoryError:
        report(died=True)
    report(died=False)


# The first optimizer imports much of PyTorch.
torch.optim.SGD([torch.zeros(1)]).step()
for case in sys.argv[1:]:
    if (child := os.fork()) == 0:
        try:
            run(case)
        finally:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0, case

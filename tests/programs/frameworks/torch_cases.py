"""Healthy PyTorch programs for scripts/gpu-check. Each prints its own figures as JSON."""

import json
import os
import sys
import time

import torch
from torch import nn

STEPS = 20


def timed(step):
    """The seconds that the steps take, after a few that warm up."""
    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def report(loop_seconds):
    stats = torch.cuda.memory_stats()
    if torch.cuda.get_allocator_backend() == "cudaMallocAsync":
        figures = {"peak_bytes": stats["allocated_bytes.all.peak"]}
    else:
        figures = {
            "tensors": stats["allocation.all.allocated"],
            "peak_allocated_bytes": stats["allocated_bytes.all.peak"],
            "peak_reserved_bytes": stats["reserved_bytes.all.peak"],
        }
    print(json.dumps({**figures, "loop_seconds": loop_seconds}), flush=True)


def perceptron():
    return nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)).cuda()


def training_step(model, shape, dtype=torch.float32):
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        optimizer.zero_grad()
        model(torch.randn(shape, device="cuda", dtype=dtype)).square().mean().backward()
        optimizer.step()

    return step


def train():
    report(timed(training_step(perceptron(), (1024, 512))))


def train_compiled():
    report(timed(training_step(torch.compile(perceptron()), (1024, 512))))


def train_graph_trees():
    model = torch.compile(perceptron(), mode="reduce-overhead")
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        optimizer.zero_grad()
        output = model(torch.randn(1024, 512, device="cuda"))
        output.cpu()  # a copy from a tensor that the allocator has freed
        output.square().mean().backward()
        optimizer.step()

    report(timed(step))


def convolve():
    torch.backends.cudnn.benchmark = True
    model = nn.Sequential(nn.Conv2d(3, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3)).cuda()
    report(timed(training_step(model, (16, 3, 64, 64))))


def attend():
    layer = nn.TransformerEncoderLayer(512, 8, batch_first=True).to("cuda", torch.bfloat16)
    report(timed(training_step(layer, (8, 512, 512), torch.bfloat16)))


def replay_graph():
    model, batch = perceptron(), torch.randn(1024, 512, device="cuda")
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.no_grad():
        with torch.cuda.stream(side):
            model(batch)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph, stream=side):
            result = model(batch)

    def step():
        batch.normal_()
        graph.replay()
        result.sum().item()

    report(timed(step))


def run_rank(rank, ranks, store):
    torch.cuda.set_device(rank)
    torch.distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=ranks)
    # With these options DDP need not read values back from the device, so the simulator runs it.
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(
        perceptron(), [rank], init_sync=False, find_unused_parameters=True
    )
    seconds = timed(training_step(model, (1024, 512)))
    torch.distributed.destroy_process_group()
    if rank == 0:
        report(seconds)


def distribute():
    """On two GPUs where there are two."""
    ranks, store = min(2, torch.cuda.device_count()), os.path.abspath(f"store-{os.getpid()}")
    workers = []
    for rank in range(ranks):
        os.environ["RANK"] = str(rank)
        workers.append(
            torch.multiprocessing.get_context("spawn").Process(
                target=run_rank, args=(rank, ranks, store)
            )
        )
        workers[-1].start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


def time_products():
    """Products so large that the device is never idle between them."""
    matrix = torch.empty(4096, 4096, device="cuda")
    product = matrix @ matrix  # loads cuBLAS, which takes far longer than a product
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(100):
        torch.mm(matrix, matrix, out=product)
    end.record()
    end.synchronize()
    print(json.dumps({"busiest_kernel_ns": round(start.elapsed_time(end) * 1e6)}))


def hold_memory():
    block = torch.zeros(2 << 30, dtype=torch.uint8, device="cuda")
    pageable = torch.zeros(16 << 20, dtype=torch.uint8)
    for host in (pageable, pageable.pin_memory()):
        block[: len(host)].copy_(host)
    for _ in range(15):
        block.add_(1)
        time.sleep(0.1)
    free, total = torch.cuda.mem_get_info()
    print(json.dumps({"peak_device_bytes": total - free}))


if __name__ == "__main__":
    globals()[sys.argv[1]]()

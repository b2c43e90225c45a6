"""Meets each PyTorch hook, in ways that every version from 2.1 allows."""

import asyncio
import gc
import json
import threading

import torch
from torch import nn
from torch.autograd.profiler import record_function


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(300, 700)

    def forward(self, x):
        return self.layer(x)


class Fails(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        raise ValueError("on purpose")


async def request(name, turns):
    with record_function(name):
        for _ in range(turns):
            await asyncio.sleep(0)


async def overlap():
    await asyncio.gather(request("short", 1), request("long", 3))


with record_function("before the GPU"):
    model = Net().cuda()

optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for _ in range(7):
    with record_function("größe"):
        loss = model(torch.ones(50, 300, device="cuda")).sum()
    loss.backward()  # backward
    optimizer.step()

try:
    Fails.apply(model.layer.bias).sum().backward()
except ValueError as error:
    assert str(error) == "on purpose"

asyncio.run(overlap())
handed_over = record_function("handed over").__enter__()
thread = threading.Thread(target=handed_over.__exit__, args=(None, None, None))
thread.start()
thread.join()
with record_function("last"):
    pass

side = torch.cuda.Stream()
with torch.cuda.stream(side):
    on_side = torch.empty(12345, dtype=torch.uint8, device="cuda")

cycle = [torch.empty(77 * 512, dtype=torch.uint8, device="cuda")]
cycle.append(cycle)
del cycle
gc.collect()

try:
    torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
except torch.cuda.OutOfMemoryError:
    torch.cuda.memory._set_allocator_settings("max_split_size_mb:64")
after = torch.empty(1, device="cuda")

# Quantized dtypes cannot be made like this.
names = {str(it) for it in vars(torch).values() if isinstance(it, torch.dtype)}
shapes = [[name[6:], [3, 601]] for name in sorted(names) if not name.startswith("torch.q")]
for name, dims in shapes:
    torch.empty(dims, dtype=getattr(torch, name), device="cuda")
torch.empty_strided([7, 100], [128, 1], device="cuda")
torch.empty((), dtype=torch.int16, device="cuda")
# Its callers leave other bits beside the dtype in the register.
nn.functional.dropout(torch.ones(9, 99, device="cuda"))
torch.ones(5, 55, device="cuda").t().contiguous()
shapes += [["float32", [7, 100]], ["int16", []], ["bool", [9, 99]], ["float32", [55, 5]]]
if not torch.__version__.startswith("2.1."):
    torch.empty(0, dtype=torch.int32, device="cuda").resize_(11, 13, 17)
    shapes.append(["int32", [11, 13, 17]])

printed = {"version": torch.__version__, "side": side.cuda_stream, "shapes": shapes}
printed["weights"] = [weight.data_ptr() for weight in model.layer.parameters()]
print(json.dumps({**printed, "stats": torch.cuda.memory_stats()}))

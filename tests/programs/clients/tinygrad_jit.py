"""A healthy tinygrad loop. From its third turn, the JIT runs it as a CUDA graph."""

from tinygrad import Tensor, TinyJit

first, second = (Tensor.ones(256, 256).contiguous().realize() for _ in range(2))


@TinyJit
def step(batch):
    hidden = (batch @ first).relu().contiguous()
    return (hidden @ second).sum().realize()


for turn in range(12):
    step(Tensor([[float(turn)] * 256] * 64).realize()).item()

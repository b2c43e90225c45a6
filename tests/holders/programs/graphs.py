"""Each way in which an autograd graph keeps a tensor, as the program exits."""

import torch
from torch.utils.checkpoint import checkpoint

scale = torch.ones(1, device="cuda", requires_grad=True)
is_done = False


def data(mib):
    return torch.empty(mib << 18, device="cuda")


def score(x):
    if is_done:
        print("ran a checkpoint again")
    return (x * scale).cos().sum()


class Custom(torch.autograd.Function):
    @staticmethod
    def forward(context, weight, x):
        context.save_for_backward(x)
        context.more = data(4)
        return weight.clone()


scores = [(data(2) * scale).sum() for _ in range(12)]
running = sum((data(6) * scale).sum() for _ in range(3))
custom = Custom.apply(scale, data(10))
recomputed = checkpoint(score, data(12), use_reentrant=False)
with torch.autograd.graph.saved_tensors_hooks(lambda x: (x,), lambda x: print("ran") or x[0]):
    packed = (data(16) * scale).sum()
node = (data(20) * scale).grad_fn
is_done = True

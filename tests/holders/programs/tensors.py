"""What PyTorch's own objects keep, as the program exits."""

import torch
from blocks import block
from torch import nn


class Traced(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        print("ran", function)
        return super().__torch_function__(function, types, args, kwargs)


class Wrapper(torch.Tensor):
    __slots__ = ("inner",)


def tap(module):
    taps = {}
    return module.register_forward_hook(lambda _module, _args, out: taps.update(last=out))


corner = block(11)[:8]
storage = block(12).untyped_storage()
subclass = block(13).as_subclass(Traced)
wrapper = torch.empty(0).as_subclass(Wrapper)
wrapper.inner = block(16)
capsule = torch.utils.dlpack.to_dlpack(block(14).detach())
identity = nn.Identity()
tap(identity)
identity(block(15))
net = nn.Sequential(nn.ReLU(), nn.Linear(2048, 1024, bias=False, device="cuda"))
net[1].weight.grad = torch.zeros_like(net[1].weight)
optimizer = torch.optim.SGD(net.parameters(), momentum=0.9)
optimizer.step()

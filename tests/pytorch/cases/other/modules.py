"""Small models that make layers hard to tell. The argument names one."""

import contextlib
import gc
import json
import sys
from pathlib import Path

import torch
from torch import nn


def save(name, value):
    Path(name).write_text(json.dumps(value))


class Attention(nn.Module):
    def forward(self, token, past):
        return torch.cat([past, token], dim=1)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Attention(), Attention()])

    def forward(self, token, cache):
        return [block(token, past) for block, past in zip(self.blocks, cache, strict=True)]


def decode():
    model, token = Decoder(), torch.zeros(64, 1, 1024, device="cuda")
    cache = [token, token]
    for _ in range(10):
        cache = model(token, cache)


class Make(nn.Module):
    def forward(self, size):
        return torch.empty(size, device="cuda")


class Other(Make):
    pass


class Pair(nn.Module):
    def forward(self, size):
        return self.left(size), self.right(size + 1)


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2


class Terse(nn.Module):
    def __init__(s):
        super().__init__()
        s.inner = nn.Linear(1024, 1024)

    def forward(s, x):
        return Double.apply(s.inner(x))


def terse():
    Terse().cuda()(torch.ones(256, 1024, device="cuda"))


def fused_forward(self, x):
    return self.inner(x).tanh()


def patched():
    Terse.forward = fused_forward
    terse()


def sweep():
    """The data has the bytes of an earlier trial's weight."""
    data = torch.ones(8192, 512, device="cuda")
    for width in (2048, 3072):
        model = nn.Sequential(nn.Linear(512, width), nn.Linear(width, width)).cuda()
        model(data[:64]).sum().backward()


def skips():
    """As in a U-Net whose stages are each called alone: every join is larger than the last."""

    def forward(stages, x):
        for stage in stages:
            joined = torch.cat([x, x], 1)
            x = stage(joined).repeat(2, 1)
        return x

    stages = [nn.ReLU() for _ in range(5)]
    forward(stages, torch.ones(256, 1024, device="cuda"))


def reuse():
    """Members of one class take each other's addresses, and then a class takes another's."""
    pair, kept, expected, places = Pair(), [], [], {}
    for turn in range(40):
        for name in ("left", "right")[:: 1 if turn % 3 else -1]:
            setattr(pair, name, Make())
            places.setdefault(id(getattr(pair, name)), set()).add(name)
        size = 1000 + 10 * turn
        kept += [pair(size), Make()(size + 2), Other()(size + 3)]
        expected += [(size, "Pair.left"), (size + 1, "Pair.right")]
        del pair.left, pair.right
        gc.collect(0)
    save("reused.json", sum(len(names) > 1 for names in places.values()))
    save("expected.json", expected)


class Heads(nn.Module):
    def __init__(self, user):
        super().__init__()
        self.heads = nn.ModuleDict({"shared": Make(), sys.intern(user): Make()})

    def forward(self, user):
        return self.heads["shared"](1000), self.heads[user](1000)


def secret():
    user = "ECILA"[::-1].lower()
    Heads(user)(user)


def endless():
    kept = []
    for size in range(1, 20000):
        kept.append(Make())
        kept[-1](size)


def train(model, steps=6):
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(torch.randn(8, 2048, device="cuda")).sum()
        loss.backward()  # backward
        optimizer.step()


def two_layers():
    return nn.Sequential(nn.Linear(2048, 2048), nn.Linear(2048, 2048)).cuda()


def frozen():
    model = two_layers()
    model[0].requires_grad_(False)
    train(model)


def compiled():
    train(torch.compile(two_layers(), backend="aot_eager"))


def sharded():
    from torch.distributed.fsdp import fully_shard

    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    model = two_layers()
    for part in (*model, model):
        fully_shard(part)
    train(model)
    torch.distributed.destroy_process_group()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(16, 8192, bias=False)

    def forward(self, rows):
        return self.head(rows)


def leak_and_fail():
    model, kept = Net().cuda(), []
    with torch.no_grad(), contextlib.suppress(torch.OutOfMemoryError):
        for rows in [256] * 30 + [1 << 20]:
            kept.append(model(torch.zeros(rows, 16, device="cuda")))


globals()[sys.argv[1]]()

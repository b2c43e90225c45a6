"""Three steps of a model. Arguments: its name, a size, and any changes, such as `bf16` or `sgd`.

The size is the batch, or with `length` the sequence's length or the image's side.
"""

import random
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

name, size, changes = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
dtype = torch.bfloat16 if "bf16" in changes else torch.float32
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "momentum": lambda weights: torch.optim.SGD(weights, momentum=0.9),
    "adam-fused": lambda weights: torch.optim.AdamW(weights, fused=True),
    "adafactor": torch.optim.Adafactor,
    "rmsprop": torch.optim.RMSprop,
    "adam": torch.optim.AdamW,
}


def dims(batch, length):
    if "ragged" in changes:
        return size, random.Random(f"{size} {step}").randrange(length // 4, length)
    return (batch, size) if "length" in changes else (size, length)


def language_model(build):
    with torch.device("cuda"):
        model = build()
    if "checkpointing" in changes:
        model.gradient_checkpointing_enable()

    def loss():
        ids = torch.full(dims(2, 512), 5).cuda()
        return model(input_ids=ids, labels=ids).loss

    return model, loss


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    shape = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 8}
    config = LlamaConfig(vocab_size=8000, num_hidden_layers=8, use_cache=False, **shape)
    return language_model(lambda: LlamaForCausalLM(config))


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"n_embd": 512, "n_layer": 6, "n_head": 8, "n_positions": 8192}
    config = GPT2Config(vocab_size=8000, use_cache=False, attn_implementation="eager", **shape)
    return language_model(lambda: GPT2LMHeadModel(config))


class Stack(nn.Module):
    def __init__(self, stem, blocks, head):
        super().__init__()
        self.stem, self.blocks, self.head = stem, nn.ModuleList(blocks), head

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = (
                checkpoint(block, x, use_reentrant=False)
                if "checkpointing" in changes
                else block(x)
            )
        return self.head(x)


def classifier(model, shape):
    def loss():
        x = torch.randn(shape(), device="cuda", dtype=dtype)
        labels = torch.zeros(len(x), dtype=torch.long, device="cuda")
        return nn.functional.cross_entropy(model(x), labels)

    return model.cuda(), loss


class Residual(nn.Module):
    def __init__(self, inner, outer):
        super().__init__()
        stride = outer // inner
        self.first = nn.Conv2d(inner, outer, 3, stride, 1, bias=False)
        self.second = nn.Conv2d(outer, outer, 3, 1, 1, bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm2d(outer) for _ in range(2))
        self.skip = nn.Conv2d(inner, outer, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        y = self.norms[0](self.first(x)).relu_()
        return (self.norms[1](self.second(y)) + self.skip(x)).relu_()


def resnet():
    stem = nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    widths = [64, 64, 64, 64, 128, 128, 256, 256, 512, 512]
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))

    def shape():
        batch, side = dims(8, 128)
        return batch, 3, side, side

    return classifier(Stack(stem, map(Residual, widths, widths[1:]), head), shape)


def segmenter():
    """Each block ends in an operator that keeps its result, and the peak comes inside one."""

    def block():
        layers = [[nn.Conv2d(32, 32, 3, 1, 1), nn.BatchNorm2d(32), nn.ReLU(True)] for _ in range(2)]
        return nn.Sequential(*layers[0], *layers[1])

    head = nn.Sequential(nn.Conv2d(32, 5, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model = Stack(nn.Conv2d(3, 32, 1), [block() for _ in range(3)], head)
    return classifier(model, lambda: (size, 3, 256, 256))


def perceptron():
    def block():
        return nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024))

    model = Stack(nn.Linear(256, 1024), [block() for _ in range(4)], nn.Linear(1024, 10))
    return classifier(model, lambda: (size, 256))


model, loss = globals()[name]()
model.to(dtype)
[build, *_] = [build for key, build in OPTIMIZERS.items() if key in [*changes, "adam"]]
optimizer = build(model.parameters())
for step in range(24 // size if "epoch" in changes else 3):  # noqa: B007 - `dims` reads it
    loss().backward()
    optimizer.step()
    optimizer.zero_grad()

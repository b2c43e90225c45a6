"""Trains a small GPT-2 from `transformers`, and adds up its tensors by what they are for."""

import json

import torch
from transformers import GPT2Config, GPT2LMHeadModel

config = GPT2Config(vocab_size=4000, n_positions=128, n_embd=256, n_layer=2, n_head=4)
model = GPT2LMHeadModel(config).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(10):
    tokens = torch.randint(4000, (2, 32)).cuda()
    optimizer.zero_grad()
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()

state = [value for one in optimizer.state.values() for value in one.values() if value.is_cuda]
with open("sizes.json", "w") as file:
    json.dump(
        {
            "parameters": sum(weight.nbytes for weight in model.parameters()),
            "gradients": sum(weight.grad.nbytes for weight in model.parameters()),
            "optimizer_state": sum(value.nbytes for value in state),
        },
        file,
    )

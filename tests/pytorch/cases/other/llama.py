"""Trains a small Llama. With `track`, PyTorch's own tracker measures each layer's activations."""

import json
import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=8000,
    hidden_size=512,
    intermediate_size=1408,
    num_hidden_layers=4,
    num_attention_heads=8,
    attn_implementation="eager" if "autocast" in sys.argv else "sdpa",
    use_cache="generate" in sys.argv,
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.full((8, 512), 5).cuda()
if "checkpointing" in sys.argv:
    model.gradient_checkpointing_enable()
if "one-token" in sys.argv:
    tokens = tokens[:1, :2]


def step():
    with torch.autocast("cuda", torch.bfloat16, enabled="autocast" in sys.argv):
        loss = model(input_ids=tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


figures = {}
if "generate" in sys.argv:
    with torch.no_grad():
        cache = None
        for _ in range(12):
            cache = model(input_ids=tokens[:, :32], past_key_values=cache).past_key_values
    figures["kv_cache"] = sum(it.keys.nbytes + it.values.nbytes for it in cache.layers)
else:
    for _ in range(int(sys.argv[1])):
        step()
if "track" in sys.argv:
    from torch.distributed._tools.mem_tracker import MemTracker

    tracker = MemTracker()
    tracker.track_external(model, optimizer)
    with tracker:
        step()

    def activations(layer, state):
        [snapshots] = [
            taken
            for key, taken in tracker.memory_tracking[layer].snapshots.items()
            if key.name == state
        ]
        return snapshots[-1][tokens.device]["Activation"]

    figures["activations"] = [
        activations(layer, "POST_FW") - activations(layer, "PRE_FW") for layer in model.model.layers
    ]
figures["parameters"] = {
    name: sum(weight.nbytes for weight in module.parameters())
    for name, module in model.named_modules()
}
with open("figures.json", "w") as file:
    json.dump(figures, file)

"""A chat server keeps the KV cache of every session."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=32000,
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=2,
    num_attention_heads=8,
    pad_token_id=1,
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
model.eval()


def generate(ids, new, **kwargs):
    ticks = iter(
        range(new, -1, -1)
    )  # simulator only: the stop flag is read from the device, and is always 0
    model._has_unfinished_sequences = lambda *a, **k: next(ticks) > 0
    return model.generate(ids, max_new_tokens=new, do_sample=False, **kwargs)


sessions = {}
for user, length in enumerate(
    [300, 900, 120, 700, 1500, 200, 640, 1100, 80, 1300, 500, 950, 400, 1000]
):
    result = generate(torch.full((4, length), 5).cuda(), 8, return_dict_in_generate=True)
    sessions[user] = result.past_key_values

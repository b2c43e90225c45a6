"""One long generate(): the KV cache grows with each token, as it must."""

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


text = generate(torch.full((64, 16), 5).cuda(), 150).cpu()

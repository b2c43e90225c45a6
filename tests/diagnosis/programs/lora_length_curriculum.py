"""LoRA training whose sequences get longer in stages.
Healthy: each stage's peak is higher, but nothing outlives its step."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import Qwen2Config, Qwen2ForCausalLM

config = Qwen2Config(
    vocab_size=16000,
    hidden_size=2048,
    intermediate_size=5504,
    num_hidden_layers=3,
    num_attention_heads=16,
    num_key_value_heads=16,
    use_cache=False,
)
with torch.device("cuda"):
    model = Qwen2ForCausalLM(config)
model = get_peft_model(model, LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))
optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=2e-4)

losses = []
for length in (256, 384, 512, 640, 768):
    for _ in range(6):
        tokens = torch.randint(16000, (2, length)).cuda()
        loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())

"""A correct model with no modules and no optimizer has too many points for its first forward
pass."""

import torch

weights = [torch.randn(384, 384, device="cuda", requires_grad=True) for _ in range(30)]
for _step in range(20):
    h = torch.rand(24000, 384, device="cuda")
    for w in weights:
        h = torch.sin(h @ w)
    grads = torch.autograd.grad(h.square().mean(), weights)
    with torch.no_grad():
        for w, g in zip(weights, grads):
            w -= 1e-3 * g

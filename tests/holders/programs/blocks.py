import torch


def block(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")

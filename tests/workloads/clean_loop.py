"""A healthy training loop: small transformer language model, Adam."""

import sys

import torch
from torch import nn


class TinyLM(nn.Module):
    def __init__(self, vocab=2000, width=256):
        super().__init__()
        self.embed = nn.Embedding(vocab, width)
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 4)
        self.head = nn.Linear(width, vocab)

    def forward(self, tokens):
        return self.head(self.encoder(self.embed(tokens)))


def main(steps):
    model = TinyLM().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    total = 0.0
    for _ in range(steps):
        tokens = torch.randint(2000, (16, 128)).cuda()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"allocated={torch.cuda.memory_allocated()} peak={torch.cuda.max_memory_allocated()}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)

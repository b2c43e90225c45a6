"""Extracts each image's class token with a vision transformer.
The fault: the token is a view, which keeps all 197 tokens of its batch."""

import sys

import timm
import torch

model = timm.create_model("vit_base_patch16_224", depth=2, num_classes=0).cuda().eval()

features = []
images = torch.zeros(32, 3, 224, 224)
with torch.inference_mode():
    for _ in range(60):
        token = model.forward_features(images.cuda())[:, 0]
        if "fixed" in sys.argv:
            token = token.clone()
        features.append(token)
torch.save(torch.cat(features).cpu(), "features.pt")

"""Two threads classify batches of images with a torchvision model.
The fault: each request takes a new stream, and the allocator caches for each stream apart."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
import torchvision

with torch.device("cuda"):
    model = torchvision.models.resnet18().eval()
worker = threading.local()


def start_worker():
    if "fixed" in sys.argv:
        worker.stream = torch.cuda.Stream()


def handle(images):
    stream = worker.stream if "fixed" in sys.argv else torch.cuda.Stream()
    with torch.inference_mode(), torch.cuda.stream(stream):
        logits = model(images.cuda())
        return logits.argmax(1).tolist()


requests = [torch.zeros(48, 3, 224, 224)] * 80
with ThreadPoolExecutor(2, initializer=start_worker) as pool:
    answers = list(pool.map(handle, requests))

"""Four threads, each with a stream of its own, rank documents that BERT has encoded.
Healthy: the cache of encodings holds 48 at most, and then evicts."""

import functools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from transformers import BertConfig, BertModel

with torch.device("cuda"):
    encoder = BertModel(BertConfig(num_hidden_layers=1), add_pooling_layer=False).eval()
worker = threading.local()


def start_worker():
    worker.stream = torch.cuda.Stream()


@functools.lru_cache(maxsize=48)
def encode(document):
    passages = torch.full((8, 256), 1000 + document).cuda()
    encoding = encoder(input_ids=passages).last_hidden_state
    worker.stream.synchronize()
    return encoding


def handle(document):
    with torch.inference_mode(), torch.cuda.stream(worker.stream):
        encoding = encode(document)
        return (encoding @ torch.randn(768, 32).cuda()).amax(1).sum(1).tolist()


random.seed(0)
requests = [random.randrange(150) for _ in range(300)]
with ThreadPoolExecutor(4, initializer=start_worker) as pool:
    scores = list(pool.map(handle, requests))

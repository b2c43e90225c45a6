"""conda-forge's llama.cpp: a native program that was built elsewhere, with no debug information."""

import math
import re
import struct

from support import conda_prefix, new_folder, trace, warnings
from support.simulator import simulator_for

WIDTH, HIDDEN, WORDS = 512, 1024, 1024
SETTINGS = {
    "general.architecture": "llama",
    "tokenizer.ggml.model": "no_vocab",
    "llama.vocab_size": WORDS,
    "llama.context_length": 2048,
    "llama.embedding_length": WIDTH,
    "llama.feed_forward_length": HIDDEN,
    "llama.block_count": 2,
    "llama.attention.head_count": 8,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
}


def shapes():
    yield from [
        ("token_embd", [WIDTH, WORDS]),
        ("output", [WIDTH, WORDS]),
        ("output_norm", [WIDTH]),
    ]
    for block in ("blk.0", "blk.1"):
        for names, shape in [
            ("attn_norm ffn_norm", [WIDTH]),
            ("attn_q attn_k attn_v attn_output", [WIDTH, WIDTH]),
            ("ffn_gate ffn_up", [WIDTH, HIDDEN]),
            ("ffn_down", [HIDDEN, WIDTH]),
        ]:
            yield from ((f"{block}.{name}", shape) for name in names.split())


def model():
    """A GGUF file of float32 zeros."""

    def string(text):
        return struct.pack("<Q", len(text)) + text.encode()

    encoders = {
        str: lambda value: struct.pack("<I", 8) + string(value),
        int: lambda value: struct.pack("<II", 4, value),
        float: lambda value: struct.pack("<If", 6, value),
    }
    parts = [struct.pack("<4sIQQ", b"GGUF", 3, len(list(shapes())), len(SETTINGS))]
    parts += [string(key) + encoders[type(value)](value) for key, value in SETTINGS.items()]
    length = 0
    for name, shape in shapes():
        sides = struct.pack(f"<I{len(shape)}Q", len(shape), *shape)
        parts += [string(f"{name}.weight"), sides, struct.pack("<IQ", 0, length)]
        length += 4 * math.prod(shape)
    header = b"".join(parts)
    return header + bytes(-len(header) % 32 + length)


def test_its_report_has_the_sizes_that_it_logs():
    prefix = conda_prefix("llama.cpp=7880=cuda129_heccb243_0", deps=False)
    folder = new_folder()
    (folder / "zeros.gguf").write_bytes(model())
    arguments = ["-m", "zeros.gguf", "-p", "64", "-n", "16", "-r", "2", "-t", "1", "--verbose"]
    libraries = f"{simulator_for(prefix / 'lib')}:{prefix / 'lib'}"
    env = {"LD_LIBRARY_PATH": libraries}
    run = trace(prefix / "bin/llama-bench", *arguments, folder=folder, env=env)

    report = run.report()
    assert warnings(report) == []
    assert report["summary"]["allocations"] == run.ledger["allocations"]
    logged = re.findall(r"CUDA0 +(model|KV|compute) buffer size = +([\d.]+) MiB", run.stderr)
    largest = {kind: max(float(size) for it, size in logged if it == kind) for kind, _ in logged}
    held = [round(holder["bytes"] / (1 << 20), 2) for holder in report["devices"][0]["holders"]]
    assert len(largest) == 3
    assert set(largest.values()) <= set(held)

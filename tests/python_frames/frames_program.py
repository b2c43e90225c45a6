"""Allocates from many kinds of Python frame, and prints the stack that Python itself saw for each.

It runs on every interpreter from 3.8. An allocation is known in the log by its size.
"""

import asyncio
import contextlib
import ctypes
import gc
import json
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
seen = []
kept = []


def frames_from(frame):
    frames = []
    while frame:
        frames.append([frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    return frames


def note(case):
    seen.append((case, frames_from(sys._getframe(1))))
    return ctypes.c_size_t(len(seen))


def allocate(case):
    pointer = ctypes.c_uint64()
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), note(case)) == 0
    return pointer


def recurse(depth):
    return recurse(depth - 1) if depth else allocate("recursion")


def generator():
    yield allocate("generator")
    yield from (allocate("generator") for _ in range(2))


async def coroutine():
    await asyncio.sleep(0)
    allocate("coroutine")


@contextlib.contextmanager
def manager():
    try:
        yield
    finally:
        allocate("exception")


def größe_测试_𐌰():
    allocate("non-ASCII")


class Built:
    def __init__(self):
        allocate("specialised")

    @property
    def value(self):
        return allocate("specialised")


class Layer:
    def forward(self):
        allocate("class " + type(self).__name__)


class Derived(Layer):
    pass


class Capturing:
    def forward(self, other=None):
        allocate("class Capturing")
        return lambda: (other, self)


class Function:
    @staticmethod
    def forward(ctx):
        allocate("class ")


class Cycle:
    def __init__(self):
        self.me = self

    def __del__(self):
        allocate("collector")


class Late:
    """Frees its memory while the interpreter shuts down."""

    def __init__(self):
        self.free, self.pointer = cuda.cuMemFree_v2, allocate("plain")

    def __del__(self):
        self.free(self.pointer)


def through_c(_):
    return allocate("through C")


allocate("plain")
recurse(40)
list(generator())
asyncio.run(coroutine())
sorted([1], key=through_c)
with contextlib.suppress(ValueError), manager():
    raise ValueError
kept.append(
    [
        len("a call over several lines"),
        allocate(
            "several lines",
        ),
    ]
)
größe_测试_𐌰()
for name in ["données.py", "模型.py", "🔥.py", "bad-\udcff.py", 'quote"\\\n.py']:
    exec(compile("allocate('non-ASCII')", name, "exec"))

# The interpreter rewrites code that has run often, and then calls it by other means.
for _ in range(80):
    kept.append(Built().value)

for layer in [Layer(), Derived(), Layer(), Capturing()]:
    layer.forward()
Function.forward(Layer())

threads = [threading.Thread(target=recurse, args=(depth,)) for depth in range(4)]
for thread in threads:
    thread.start()
    thread.join()

Cycle()
gc.collect()

# Far jumps, forwards and back, take the long forms of the line tables.
far = "for _ in range(2):\n    allocate('far')\n" + "\n" * 700 + "    x = 1\n" * 300
exec(compile(far + "    allocate('far')\nallocate('far')", "<far>", "exec"))

# As in a notebook: each cell is freed before the next, which often gets the same address.
addresses = []
for cell in range(200):
    source = "\n" * (cell % 3) + f"def cell_{cell // 2}():\n    allocate('notebook')\n"
    space = {"allocate": allocate}
    exec(compile(source, f"<cell {cell // 4}>", "exec"), space)
    function = space.pop(f"cell_{cell // 2}")
    addresses.append(id(function.__code__))
    function()
    del function, space

for _ in range(20):
    exec("allocate('compiled again')")

late = Late()
allocations = [
    {"case": case, "size": size, "frames": frames} for size, (case, frames) in enumerate(seen, 1)
]
print(json.dumps({"allocations": allocations, "reused": len(addresses) - len(set(addresses))}))

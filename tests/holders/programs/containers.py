"""Each kind of Python object that can keep a tensor, as the program exits."""

import collections
import contextvars
import dataclasses
import functools
import string
import threading
import types

from blocks import block


class Pair:
    __slots__ = ("left", "right")


class Plain:
    def __init__(self):
        self.count, self.weights = 0, block(13)


class Catalogue:
    entries = (None, block(14))


@dataclasses.dataclass
class Result:
    scores: object


@functools.lru_cache(maxsize=4)
def bounded(_key):
    return block(2)


@functools.cache
def unbounded(_key):
    return block(3)


def counter():
    state = block(15)
    return lambda: state


def batches():
    pending = block(16)
    yield pending is None


rows = [block(1) for _ in range(2000)]
last_row = rows[-1]
window = collections.deque([block(6), block(6)], maxlen=5)
settings = {"mask": block(17)}
unique = {block(18)}
pair = Pair()
pair.right = block(19)
plain = Plain()
result = Result(block(20))
space = types.SimpleNamespace(buffer=block(21))
bounded(1), bounded(2), unbounded(1), unbounded(2)
count = counter()
stream = batches()
next(stream)
per_thread = threading.local()
per_thread.scratch = block(22)
first = block(23)
second = [first]
Sample = collections.namedtuple("Sample", "state reward")
sample = Sample(state=block(25), reward=0)
request = contextvars.ContextVar("request")
request.set({"trace": block(26)})
string.left_here = block(24)

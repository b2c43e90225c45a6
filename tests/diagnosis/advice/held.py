"""Holders that only a census tells apart, and each fix that the report advises for them."""

import collections
import functools
import gc
import weakref

from scenarios import batch, mlp, run, sgd, train


def steps(model=None):
    """Gives each step's output."""
    model = model or mlp()
    optimizer = sgd(model)
    for _ in range(16):
        yield train(model, optimizer, batch()).detach()


def hook(fix):
    def watch(module, seen):
        keep = (lambda out: out.cpu()) if fix == "cpu" else (lambda out: out)
        return module.register_forward_hook(lambda *call: seen.append(keep(call[2].detach())))

    model = mlp()
    handle = watch(model[0][0], [])
    for _ in steps(model):
        if fix == "remove":
            handle.remove()


def cache(fix):
    def table(_step):
        return batch()

    cached = table if fix == "plain" else functools.lru_cache(table)
    for step, _ in enumerate(steps()):
        cached(step)
        if fix == "clear":
            cached.cache_clear()


def errors(fix):
    def check(output):
        scaled = output * 2
        raise ValueError(scaled.shape)

    skipped = []
    for _ in steps():
        try:
            check(batch())
        except ValueError as error:
            skipped.append(str(error) if fix else error)


class Record:
    def __init__(self, output, is_weak):
        self.output, self.owner = output, weakref.ref(self) if is_weak else self


def garbage(fix):
    gc.disable()
    # The collector would take long over all that has been imported.
    gc.freeze()
    for output in steps():
        Record(output, fix == "weak")
        if fix == "collect":
            gc.collect()


def queue(fix):
    recent = collections.deque(maxlen=100 if fix == "short" else 5000)
    for output in steps():
        recent.append(output.cpu() if fix == "cpu" else output)


run(globals())

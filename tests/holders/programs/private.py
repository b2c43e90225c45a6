"""Prints what a census must not do, and keeps tensors under keys that are data."""

import dataclasses
import gc
import json
import sys
import weakref

from blocks import block

is_watching = False


def seen(what):
    if is_watching:
        print("ran", what)


class Watchful:
    def __getattribute__(self, name):
        seen(name)
        return object.__getattribute__(self, name)

    def __hash__(self):
        seen("__hash__")
        return 0

    def __eq__(self, other):
        seen("__eq__")
        return self is other

    def __repr__(self):
        seen("__repr__")
        return ""

    __class__ = property(lambda _: seen("__class__"))


class Bag:
    pass


watchful, bag = Watchful(), Bag()
watchful.kept = block(3)
by_object = {Watchful(): block(4)}
[patient] = json.loads('{"\\u0063onfidential": 0}')
by_name = {patient: block(5)}
by_number = {5_500_005_555_555_559: block(6)}
setattr(bag, patient, block(7))
slotted = type(patient, (), {"__slots__": [patient]})()
setattr(slotted, patient, block(10))
generated = dataclasses.make_dataclass("Row", [patient])(block(11))
by_place = [None] * 4321 + [block(8)]


def main():
    global is_watching
    local = block(9)
    weak, references = weakref.ref(local), sys.getrefcount(watchful)
    gc.collect()
    gc.callbacks.append(lambda *_: seen("the collector"))
    sys.addaudithook(lambda event, _: seen(event))
    is_watching = True
    # Each new high is the occasion for a census.
    for mib in (128, 256, 512, 1024):
        block(mib)
    is_watching = False
    cycle = type(patient, (), {})()
    cycle.itself, cycle.kept = cycle, block(12)
    del local
    print("freed" if weak() is None else "kept", sys.getrefcount(watchful) - references)


main()

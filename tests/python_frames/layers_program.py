"""Calls modules that are laid out as `torch.nn.Module` lays them out. A tensor's size names it."""

import collections
import ctypes
import json
import sys
import threading

make_tensor = ctypes.CDLL(sys.argv[1]).make_tensor
expected = {}


class Module:
    def __init__(self, table=dict, **members):
        self.__dict__.update(
            _parameters={}, _modules=table(members), _load_state_dict_post_hooks={}
        )

    def __getattr__(self, name):
        return self.__dict__["_modules"][name]


class Leaf(Module):
    def forward(self, path):
        expected[len(expected) + 1] = path
        make_tensor(len(expected))


class Derived(Leaf):
    def forward(self, path):
        super().forward(path)


class Slotted:
    __slots__ = ()
    forward = Leaf.forward


class Net(Module):
    def forward(self):
        self.head.forward("Net.head")
        for name, block in list(self.blocks._modules.items()):
            block.forward(f"Net.blocks.{name}")
        Slotted().forward("Net.Slotted")


# A large table has a wider index. An `OrderedDict` is what PyTorch had before 2.5.
blocks = Module(collections.OrderedDict, **{str(number): Leaf() for number in range(300)})
net = Net(head=Derived(), blocks=blocks)
net.forward()

for number in range(100):
    setattr(net, f"attribute_{number}", number)
members = blocks._modules
members["0"], members["1"] = members["1"], members["0"]
net.forward()

thread = threading.Thread(target=net.head.forward, args=["Net.head"])
thread.start()
thread.join()
print(json.dumps(expected))

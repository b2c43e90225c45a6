"""Tensors that only garbage, an error or native code keeps."""

import ctypes
import gc

from blocks import block


class Link:
    def __init__(self):
        self.back, self.payload = self, block(5)


def attempt():
    features = block(7)
    raise KeyError(features is None)


gc.disable()
Link(), Link()
failures = []
try:
    attempt()
except KeyError as error:
    failures.append(error)
ctypes.pythonapi.Py_IncRef(ctypes.py_object([block(9)]))

"""ONNX Runtime's arena, with a model of one operator that is written out here."""

import numpy
import onnxruntime


def field(number, value):
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


def floats(name):
    return field(1, name) + field(2, field(1, field(1, 1)))


node = field(1, b"x") + field(2, b"y") + field(4, b"Relu")
graph = field(1, node) + field(2, b"relu") + field(11, floats(b"x")) + field(12, floats(b"y"))
model = field(1, 8) + field(7, graph) + field(8, field(2, 17))
session = onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])
for _ in range(10):
    session.run(None, {"x": numpy.ones((1024, 4096), "f")})

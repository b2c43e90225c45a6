"""Each argument is a habit with events, graphs or streams. They take turns in one loop."""

import sys

import torch

x = torch.ones(1024, device="cuda")
kept = []
pair = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
graphs = {}


def timed(start, end):
    start.record()  # start
    x.mul_(2)
    end.record()  # end
    end.synchronize()
    return start, end


def new_events():
    return [torch.cuda.Event(enable_timing=True) for _ in range(2)]


def captured():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        x.mul_(2)
        graph.capture_end()  # graph
    return graph


def keep_events(step):
    kept.append(timed(*new_events()))


def keep_times(step):
    start, end = timed(*new_events())
    kept.append(start.elapsed_time(end))


def reuse_events(step):
    timed(*pair)


def keep_graphs(step):
    kept.append(captured())
    kept[-1].replay()


def drop_graphs(step):
    captured().replay()


def reuse_graphs(step):
    size = step % 8
    if size not in graphs:
        graphs[size] = captured()
    graphs[size].replay()


def side_streams(step):
    stream = torch.cuda.Stream(priority=-(step % 3))
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        y = torch.ones(1024).pin_memory().to("cuda", non_blocking=True)
    torch.cuda.current_stream().wait_stream(stream)
    y.record_stream(torch.cuda.current_stream())
    x.add_(y)


for step in range(100):
    for habit in sys.argv[1:]:
        globals()[habit](step)

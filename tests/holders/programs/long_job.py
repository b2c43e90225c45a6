"""Leaks from a local, for long enough to fold a small log."""

from blocks import block


def main():
    checkpoints = []
    for step in range(20_000):
        block(1)
        if step % 200 == 0:
            checkpoints.append(block(2))


main()

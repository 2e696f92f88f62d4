"""The command line of ../README.md, for both Python drivers."""

import select
import sys
from collections.abc import Callable, Iterable, Iterator


def main(*commands: Callable[..., None]) -> None:
    """Call the function that the first argument names, with the other arguments."""
    {command.__name__: command for command in commands}[sys.argv[1]](*sys.argv[2:])


def read_records() -> Iterator[tuple[bytes, bytes]]:
    for line in sys.stdin.buffer:
        key, _, value = line.removesuffix(b"\n").partition(b" ")
        yield key, value


def input_has_ended() -> bool:
    """A consumer is given no input, so its stdin is readable only at the end."""
    readable, _, _ = select.select([sys.stdin], [], [], 0)
    return bool(readable)


def print_partition(partition: int, leader: int, replicas: Iterable[int], isr: Iterable[int]) -> None:
    print(f"{partition} leader={leader} replicas={','.join(map(str, replicas))} isr={','.join(map(str, isr))}")


def print_record(partition: int | None, offset: int | None, key: bytes | None, value: bytes | None) -> None:
    sys.stdout.buffer.write(f"{partition} {offset} ".encode() + (key or b"") + b" " + (value or b"") + b"\n")
    sys.stdout.buffer.flush()

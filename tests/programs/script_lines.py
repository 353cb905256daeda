"""Calls MPI from all kinds of Python code, and prints where the interpreter says that it did.

Each call is a send with a tag of its own. A line of output is that tag and its stack, in JSON."""

import asyncio
import atexit
import itertools
import json
import os
import sys
import threading

from mpi4py import MPI
from mpi4py.util import pkl5

SEND, NOTHING, NOBODY = MPI.COMM_WORLD.Send, bytearray(), MPI.PROC_NULL


def tag(tags=itertools.count(), lock=threading.Lock(), frame_at=sys._getframe, write=os.write,
        encode=json.dumps, getattr=getattr):
    """Its defaults keep it working while the interpreter clears the modules."""
    frame, stack = frame_at(1), []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    with lock:
        number = tags.__next__()
        write(1, (encode([number, stack]) + "\n").encode())
    return number


def plain():
    SEND(NOTHING, NOBODY, tag())
    for _ in range(40):  # often enough for the interpreter to specialise the call
        SEND(NOTHING, NOBODY, tag())


def generator():
    SEND(NOTHING, NOBODY, tag())
    yield
    SEND(NOTHING, NOBODY, tag())


def delegate():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    SEND(NOTHING, NOBODY, tag())


async def two_coroutines():
    await asyncio.gather(coroutine(), coroutine())


class Solver:
    def __init__(self):
        SEND(NOTHING, NOBODY, tag())

    def __del__(self, send=SEND, nobody=NOBODY, tag=tag):
        send(b"", nobody, tag())

    @property
    def residual(self):
        return [(lambda: SEND(NOTHING, NOBODY, tag()))() for _ in range(2)]


def handler():
    try:
        raise KeyError
    except KeyError:
        SEND(NOTHING, NOBODY, tag())
    finally:
        SEND(NOTHING, NOBODY, tag())


def threads():
    workers = [threading.Thread(target=plain) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


class Name(str):
    pass


def strings():
    """Each code object is freed before the next is made, and so gets the same address."""
    call = "SEND(NOTHING, NOBODY, tag())\n"
    for lines in [*range(20), 127, 128, 255, 256, 5000, 70000]:
        exec(lines * "\n" + call)
    for name in "a.py", "b.py", "é.py", "解.py", "🐍.py", "\udce9.py", Name("ü.py"):
        exec(compile(call, "", "exec").replace(co_filename=name))
    exec("def größe():\n " + call + "größe()")
    exec(300 * "x = NOBODY + 1; " + "\nfor _ in 1, 2:\n " + call + 200 * "\n" + " x = 1\n" + call)


def traced():
    """A debugger or a coverage tool makes the interpreter rewrite the bytecode."""
    def follow(*_):
        return follow
    sys.settrace(follow)
    handler()
    sys.settrace(None)


plain()
list(delegate())
asyncio.run(two_coroutines())
for _ in range(10):
    Solver().residual
handler()
threads()
strings()
traced()
pkl5.Intracomm(MPI.COMM_WORLD).send(None, NOBODY, tag())
atexit.register(handler)
survivor = Solver()

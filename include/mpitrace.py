"""Marks that a Python program puts in its own trace: regions, values, pause and resume.

Where no tracer is loaded, each does nothing. mpitrace.h describes them.
"""

import contextlib
import ctypes
from typing import Callable, Iterator, Optional

__all__ = ["region", "region_begin", "region_end", "value", "pause", "resume"]

_BEGIN, _END, _VALUE, _PAUSE, _RESUME = range(5)  # as enum mpitrace_request


def _find_tracer() -> Optional[Callable[[int, bytes, int, float], None]]:
    try:
        address = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "mpitrace_entry").value
    except ValueError:
        return None
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t,
                                 ctypes.c_double)
    return prototype(address) if address else None


_tracer = _find_tracer()


def _request(request: int, name: str = "", sample: float = 0.0) -> None:
    text, sample = name.encode(errors="replace"), float(sample)
    if _tracer:
        _tracer(request, text, len(text), sample)


def region_begin(name: str) -> None:
    _request(_BEGIN, name)


def region_end(name: str) -> None:
    _request(_END, name)


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    """A region around a `with` block, or around each call of a function that it decorates."""
    region_begin(name)
    try:
        yield
    finally:
        region_end(name)


def value(name: str, sample: float) -> None:
    _request(_VALUE, name, sample)


def pause() -> None:
    _request(_PAUSE)


def resume() -> None:
    _request(_RESUME)

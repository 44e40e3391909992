"""Raw memory: buffers, and PyPy's descriptions of what lies in them."""

import ctypes
import mmap
import os
from typing import Any

from rpython.jit.backend.llsupport.descr import ArrayDescr, FLAG_FLOAT, FLAG_SIGNED, FLAG_UNSIGNED

PROT_NONE = 0

mprotect = ctypes.CDLL(None, use_errno=True).mprotect
mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class Buffer(object):
    """Zeroed bytes that end at a page which cannot be touched."""

    def __init__(self, size):
        # type: (int) -> None
        pages = -(-size // mmap.PAGESIZE)
        end = pages * mmap.PAGESIZE
        self.mapping = mmap.mmap(-1, end + mmap.PAGESIZE)  # type: Any
        start = ctypes.addressof(ctypes.c_char.from_buffer(self.mapping))
        if mprotect(start + end, mmap.PAGESIZE, PROT_NONE) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.address = start + end - size
        self.size = size

    def contents(self):
        # type: () -> bytes
        return ctypes.string_at(self.address, self.size)


def word_at(address):
    # type: (int) -> ctypes.c_uint64
    return ctypes.c_uint64.from_address(address)


def item_descr(item):
    # type: (str) -> Any
    """The descr of a raw access to an item such as `u16`."""
    if item == "f64":
        flag = FLAG_FLOAT
    elif item.startswith("i"):
        flag = FLAG_SIGNED
    else:
        flag = FLAG_UNSIGNED
    return ArrayDescr(basesize=0, itemsize=int(item[1:]) // 8, lendescr=None, flag=flag)

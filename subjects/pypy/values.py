"""The protocol's values as *boxes*, which is PyPy's word for variables and constants."""

import struct
from typing import Any

from rpython.jit.metainterp.history import ConstFloat, ConstInt
from rpython.jit.metainterp.resoperation import InputArgFloat, InputArgInt

Box = Any


def bits_of_constant(box):
    # type: (Box) -> str
    word = struct.pack("<d" if box.type == "f" else "<q", box.getvalue())
    return "%x" % struct.unpack("<Q", word)[0]


def kind_of(value_type):
    # type: (str) -> str
    """PyPy's letter for a type. A single is an integer: its bits, with zeros above them."""
    return "f" if value_type == "f64" else "i"


def constant(value_type, bits):
    # type: (str, str) -> Box
    word = struct.pack("<Q", int(bits, 16))
    if value_type == "f64":
        return ConstFloat(struct.unpack("<d", word)[0])
    return ConstInt(struct.unpack("<q", word)[0])


def new_input(kind):
    # type: (str) -> Box
    return InputArgFloat() if kind == "f" else InputArgInt()

"""The protocol's values as *boxes*, which is PyPy's word for variables and constants."""

import struct
from typing import Any

from rpython.jit.metainterp.history import ConstFloat, ConstInt
from rpython.jit.metainterp.resoperation import InputArgFloat, InputArgInt

Box = Any

WORD_MASK = 2**64 - 1


def double_to_bits(number):
    # type: (float) -> int
    return int(struct.unpack("<Q", struct.pack("<d", number))[0])


def double_from_bits(bits):
    # type: (int) -> float
    return float(struct.unpack("<d", struct.pack("<Q", bits))[0])


def signed(bits):
    # type: (int) -> int
    return int((bits + 2**63) % 2**64 - 2**63)


def bits_of_constant(box):
    # type: (Box) -> int
    return double_to_bits(box.getvalue()) if box.type == "f" else int(box.getint()) & WORD_MASK


def kind_of(value_type):
    # type: (str) -> str
    """PyPy's letter for a type. A single is an integer: its bits, with zeros above them."""
    return "f" if value_type == "f64" else "i"


def constant(value_type, bits):
    # type: (str, str) -> Box
    word = int(bits, 16)
    return ConstFloat(double_from_bits(word)) if value_type == "f64" else ConstInt(signed(word))


def new_input(kind):
    # type: (str) -> Box
    return InputArgFloat() if kind == "f" else InputArgInt()


def wrap_constants():
    # type: () -> None
    """Translated, the back end's sums of constants wrap. Python would widen them instead."""
    initialize = ConstInt.__init__

    def initialize_wrapped(box, value):
        # type: (Box, Any) -> None
        initialize(box, signed(value) if type(value) is long else value)  # noqa: F821

    ConstInt.__init__ = initialize_wrapped

"""The functions that PyPy's traces call where our IR has an op.

They put the back end's calls to the test: it has to pass the arguments, and to save the registers.
"""

import ctypes
from typing import Any, Callable, Dict, NamedTuple

from rpython.jit.backend.llsupport.descr import CallDescr
from rpython.jit.codewriter.effectinfo import EffectInfo

Function = NamedTuple("Function", [("address", int), ("descr", Any), ("keep_alive", object)])

libm = ctypes.CDLL("libm.so.6")


def quotient(dividend, divisor):
    # type: (int, int) -> int
    if divisor == 0:
        return 0
    magnitude = abs(dividend) // abs(divisor)
    return magnitude if (dividend < 0) == (divisor < 0) else -magnitude


def remainder(dividend, divisor):
    # type: (int, int) -> int
    return dividend - quotient(dividend, divisor) * divisor


def describe(pointer, kind, arity, oopspec=EffectInfo.OS_NONE):
    # type: (Any, str, int, int) -> Function
    effect = EffectInfo([], [], [], [], [], [], EffectInfo.EF_CANNOT_RAISE, oopspec)
    descr = CallDescr(kind * arity, kind, result_signed=True, result_size=8, extrainfo=effect)
    address = ctypes.cast(pointer, ctypes.c_void_p).value
    assert address is not None
    return Function(int(address), descr, pointer)


def on_words(word, compute):
    # type: (Any, Callable[[int, int], int]) -> Function
    """A C function of two words that calls back into Python. ctypes wraps the result."""
    return describe(ctypes.CFUNCTYPE(word, word, word)(compute), "i", 2)


FUNCTIONS = {
    "int_div": on_words(ctypes.c_int64, quotient),
    "int_mod": on_words(ctypes.c_int64, remainder),
    "uint_div": on_words(ctypes.c_uint64, quotient),
    "uint_mod": on_words(ctypes.c_uint64, remainder),
    # The back end turns this call into an instruction.
    "float_sqrt": describe(libm.sqrt, "f", 1, EffectInfo.OS_MATH_SQRT),
    "float_floor": describe(libm.floor, "f", 1),
    "float_ceil": describe(libm.ceil, "f", 1),
    "float_trunc": describe(libm.trunc, "f", 1),
    "float_nearest": describe(libm.rint, "f", 1),
    "float_copysign": describe(libm.copysign, "f", 2),
    "float_fma": describe(libm.fma, "f", 3),
}  # type: Dict[str, Function]

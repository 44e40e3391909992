"""The helpers and external functions of a case, as C functions that call back into Python."""

import ctypes
import struct
from typing import Any, Callable, Dict, List, NamedTuple, Optional

from memory import word_at
from protocol import Message
from values import WORD_MASK, double_from_bits, double_to_bits, signed

SINGLE_MASK = 2**32 - 1
DIRT = 0xA5A5A5A5A5A5A5A5

# `result` and `item` are the type of the result, and the narrow integer that it is returned as.
Site = NamedTuple("Site", [
    ("helper", str),
    ("callee", int),
    ("types", List[str]),
    ("result", Optional[str]),
    ("item", Optional[str]),
])


def weight(value_type, bits):
    # type: (str, int) -> int
    if value_type == "i64":
        return bits
    if value_type == "f32":
        number = struct.unpack("<f", struct.pack("<I", bits))[0]
    else:
        number = double_from_bits(bits)
    return int(number) if -2.0**63 <= number < 2.0**63 else -2**63


def weigh(site, args):
    # type: (Site, List[int]) -> int
    weights = map(weight, site.types, args)
    total = signed(sum(position * each for position, each in enumerate(weights, 1)))
    if site.result == "f64":
        return double_to_bits(float(total))
    if site.result == "f32":
        return int(struct.unpack("<I", struct.pack("<f", float(total)))[0])
    return total & WORD_MASK


def c_type(value_type):
    # type: (Optional[str]) -> Any
    """A single travels as the low half of a double, since ctypes would change the bits of a NaN."""
    return ctypes.c_double if value_type in ["f32", "f64"] else ctypes.c_uint64


class Helpers(object):
    def __init__(self):
        # type: () -> None
        self.log = []  # type: List[Message]
        self.answers = {}  # type: Dict[str, List[str]]
        self.keep_alive = []  # type: List[object]

    def start_run(self, answers):
        # type: (Dict[str, List[str]]) -> None
        self.log = []
        self.answers = answers

    def call(self, site, words):
        # type: (Site, List[int]) -> int
        args = [
            word & SINGLE_MASK if value_type == "f32" else word
            for value_type, word in zip(site.types, words)
        ]
        self.log.append({"callee": site.callee, "args": ["%x" % arg for arg in args]})
        result = 0
        if site.helper == "weigh":
            result = weigh(site, args)
        elif site.helper == "poke":
            word_at(args[0]).value = args[1]
        elif site.helper == "answer":
            left = self.answers.get(str(site.callee)) or ["0"]
            result = int(left.pop(0) if len(left) > 1 else left[0], 16)
        if site.item is not None:
            width = int(site.item[1:])
            result = (result % 2**width | DIRT << width) & WORD_MASK
        return result

    def function(self, site):
        # type: (Site) -> int
        """The address of a function with the site's own signature."""

        def callback(*args):
            # type: (*Any) -> Any
            words = [double_to_bits(arg) if isinstance(arg, float) else arg for arg in args]
            result = self.call(site, words)
            return double_from_bits(result) if site.result in ["f32", "f64"] else result

        return self.address_of(callback, c_type(site.result), map(c_type, site.types))

    def function_of_words(self, site, in_memory):
        # type: (Site, Any) -> int
        """The same for one that takes each argument as a word, and its last ones from an array."""
        self.keep_alive.append(in_memory)
        words = [ctypes.c_uint64] * (len(site.types) - len(in_memory))
        return self.address_of(
            lambda *args: self.call(site, list(args) + list(in_memory)), ctypes.c_uint64, words)

    def address_of(self, callback, result, parameters):
        # type: (Callable[..., Any], Any, List[Any]) -> int
        pointer = ctypes.CFUNCTYPE(result, *parameters)(callback)
        self.keep_alive.append(pointer)
        return int(ctypes.cast(pointer, ctypes.c_void_p).value or 0)

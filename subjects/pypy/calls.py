"""Turns the calls of a case into PyPy's."""

import ctypes
from typing import Any, List, Optional

from rpython.jit.backend.llsupport.descr import CallDescr
from rpython.jit.codewriter.effectinfo import EffectInfo
from rpython.jit.metainterp.history import ConstInt

import memory
import values
from helpers import Helpers, Site
from protocol import Message
from traces import Trace
from values import Box

# PyPy's letters for arguments and results
CLASSES = {"i64": "i", "f64": "f", "f32": "S", None: "v"}
SIZES = {"i64": 8, "f64": 8, "f32": 4, None: 0}

MOST_CONDITIONAL_ARGUMENTS = 4
LEAVE_ERRNO_ALONE = 0


def site_of(op, callee, types, result):
    # type: (Message, Box, List[str], Optional[str]) -> Site
    return Site(op["helper"], callee.getint(), types, result, op.get("item"))


def descr_of(argument_classes, site):
    # type: (str, Site) -> Any
    size = SIZES[site.result] if site.item is None else int(site.item[1:]) // 8
    is_signed = (site.item or site.result or "").startswith("i")
    return CallDescr(
        argument_classes, CLASSES[site.result], is_signed, size, EffectInfo.MOST_GENERAL)


def ending(result):
    # type: (Optional[str]) -> str
    """That of the name of a call with such a result."""
    return "_n" if result is None else "_" + values.kind_of(result)


def emit_call(trace, helpers, op, boxes, types, result):
    # type: (Trace, Helpers, Message, List[Box], List[str], Optional[str]) -> Box
    """A `call`, `call_may_force` or `call_release_gil`."""
    site = site_of(op, boxes[0], types[1:], result)
    args = [ConstInt(helpers.function(site))] + boxes[1:]
    if op["op"] == "call_release_gil":
        args.insert(0, ConstInt(LEAVE_ERRNO_ALONE))
    descr = descr_of("".join(CLASSES[value_type] for value_type in site.types), site)
    return trace.emit(op["op"] + ending(result), args, descr)


def emit_conditional_call(trace, helpers, op, boxes, types, result):
    # type: (Trace, Helpers, Message, List[Box], List[str], Optional[str]) -> Box
    """PyPy's takes four integers at most. Floats go as their bits, and the rest through memory."""
    site = site_of(op, boxes[1], types[2:], result)
    words = [
        trace.emit("convert_float_bytes_to_longlong", [trace.variable(box)])
        if box.type == "f" else box
        for box in boxes[2:]
    ]
    passed = words[:MOST_CONDITIONAL_ARGUMENTS]
    stored = words[MOST_CONDITIONAL_ARGUMENTS:]
    array = (ctypes.c_uint64 * len(stored))()
    for position, word in enumerate(stored):
        place = [ConstInt(ctypes.addressof(array)), ConstInt(8 * position)]
        trace.emit("raw_store", place + [word], memory.item_descr("i64"))
    function = ConstInt(helpers.function_of_words(site, array))
    name = "cond_call" if op["op"] == "cond_call" else "cond_call_value_i"
    if op["op"] == "cond_call_value":
        site = site._replace(result="i64")
    args = [trace.variable(boxes[0]), function] + passed
    return trace.emit(name, args, descr_of("i" * len(passed), site))

"""Turns a unit into PyPy's ops.

Most ops keep their name and their operands. The rest of this file gives the back end what PyPy's
front end and optimizer guarantee it; docs/pypy-backend.md lists those differences.
"""

from typing import Any, Callable, Dict, List, NamedTuple, Optional

from rpython.jit.metainterp.history import ConstInt
from rpython.jit.metainterp.resoperation import rop

import calls
import known_bugs
import library
import memory
import protocol
import values
from helpers import Helpers
from protocol import Message
from traces import Entry, Exit, Finish, Label, Trace
from values import Box

SINGLE_SIGN = 1 << 31

RENAMED = {
    "float_demote": "cast_float_to_singlefloat",
    "float_promote": "cast_singlefloat_to_float",
}

# What a unit needs of its case. `callee` gives the descr for a call of a loop, from the loop's id
# and the type of the result. The unit adds its own labels.
Context = NamedTuple("Context", [
    ("labels", Dict[int, Label]),
    ("helpers", Helpers),
    ("callee", Callable[[int, Optional[str]], Any]),
    ("exposed_bug", str),
])


class Translation(object):
    """One unit as a trace."""

    def __init__(self, unit, entry, context):
        # type: (Message, Entry, Context) -> None
        self.types = unit["types"]  # type: List[str]
        self.bits = unit["bits"]  # type: List[Optional[str]]
        self.context = context
        self.boxes = dict(zip(unit["inputs"], entry.boxes))  # type: Dict[int, Box]
        self.trace = Trace(entry.inputs)
        # By number, with the guards that the translation drops
        self.exits = {}  # type: Dict[int, Exit]
        for op in unit["ops"]:
            self.translate(op)

    def translate(self, op):
        # type: (Message) -> None
        name = op["op"]
        if name != "guard_not_forced" and self.follows_call_assembler():
            # PyPy's back end takes the next op for this guard without looking.
            self.trace.emit_guard("guard_not_forced", [], Exit(None, []))
        if name == "label":
            self.label(op)
        elif name == "jump":
            self.trace.emit("jump", self.operands(op), self.context.labels[op["label"]])
        elif name == "finish":
            self.finish(op)
        elif name.startswith("guard_"):
            self.guard(op)
        else:
            result = self.call(op) if name in protocol.CALLS else self.compute(op)
            if "to" in op:
                self.boxes[op["to"]] = result

    def box(self, value):
        # type: (int) -> Box
        bits = self.bits[value]
        return self.boxes[value] if bits is None else values.constant(self.types[value], bits)

    def operands(self, op):
        # type: (Message) -> List[Box]
        return [self.box(value) for value in op["args"]]

    def exit_values(self, op):
        # type: (Message) -> List[Optional[Box]]
        return [None if value is None else self.box(value) for value in op["values"]]

    def call(self, op):
        # type: (Message) -> Box
        boxes = self.operands(op)
        result = self.types[op["to"]] if "to" in op else None
        if op["op"] == "call_assembler":
            descr = self.context.callee(op["loop"], result)
            return self.trace.emit("call_assembler" + calls.ending(result), boxes, descr)
        emit = calls.emit_conditional_call if op["op"].startswith("cond_") else calls.emit_call
        types = [self.types[value] for value in op["args"]]
        return emit(self.trace, self.context.helpers, op, boxes, types, result)

    def follows_call_assembler(self):
        # type: () -> bool
        return bool(self.trace.ops and rop.is_call_assembler(self.trace.ops[-1].getopnum()))

    def compute(self, op):
        # type: (Message) -> Box
        name = op["op"]
        args = self.operands(op)
        if name == "same_as":
            return self.trace.copy(args[0])
        if name == "raw_load":
            value_type = self.types[op["to"]]
            descr = memory.item_descr(op.get("item", value_type))
            return self.trace.emit("raw_load_" + values.kind_of(value_type), args, descr)
        if name == "raw_store":
            descr = memory.item_descr(op.get("item", self.types[op["args"][2]]))
            return self.trace.emit(name, args, descr)
        if self.types[op["args"][0]] == "f32" and name not in ["float_promote", "force_spill"]:
            return self.compute_with_singles(name, args)
        return self.operate(name, args)

    def compute_with_singles(self, name, args):
        # type: (str, List[Box]) -> Box
        """PyPy keeps the bits of a single in an integer, and computes with doubles.

        A double is so much wider that rounding twice changes no result of these ops.
        """
        if name == "float_neg":
            return self.operate("int_xor", [args[0], ConstInt(SINGLE_SIGN)])
        if name == "float_abs":
            return self.operate("int_and", [args[0], ConstInt(SINGLE_SIGN - 1)])
        result = self.operate(name, [self.operate("float_promote", [arg]) for arg in args])
        return self.operate("float_demote", [result]) if result.type == "f" else result

    def operate(self, name, args):
        # type: (str, List[Box]) -> Box
        # The optimizer folds an op on constants alone, so the back end has no code for one.
        if all(arg.is_constant() for arg in args):
            args[0] = self.trace.copy(args[0])
        if name in library.FUNCTIONS:
            function = library.FUNCTIONS[name]
            return self.trace.emit(
                "call_" + args[0].type, [ConstInt(function.address)] + args, function.descr)
        if name in protocol.SHIFTS and args[1].is_constant():
            # A count that breaks its promise can still be in code that no run reaches.
            args[1] = ConstInt(args[1].getint() % 64)
        return self.trace.emit(RENAMED.get(name, name), args)

    def label(self, op):
        # type: (Message) -> None
        # The inputs of a bridge may be constants, and one box may stand for several.
        args = []  # type: List[Box]
        for box in self.operands(op):
            args.append(self.trace.copy(box) if box.is_constant() or box in args else box)
        self.boxes.update(zip(op["args"], args))
        self.context.labels[op["label"]] = Label("label%d" % op["label"])
        self.trace.emit("label", args, self.context.labels[op["label"]])

    def finish(self, op):
        # type: (Message) -> None
        boxes = [box for box in self.exit_values(op) if box is not None]
        if len(boxes) <= 1:
            self.trace.emit("finish", boxes, Finish(op["exit"], len(boxes)))
        else:
            self.always_fail(Exit(op["exit"], boxes))
            self.trace.emit("finish", [], Finish(None, 0))

    def always_fail(self, exit):
        # type: (Exit) -> None
        if hasattr(rop, "GUARD_ALWAYS_FAILS"):
            self.trace.emit_guard("guard_always_fails", [], exit)
        else:
            self.trace.emit_guard("guard_true", [self.trace.copy(ConstInt(0))], exit)

    def guard(self, op):
        # type: (Message) -> None
        name = op["op"]
        args = self.operands(op)
        exit = Exit(op["exit"], self.exit_values(op))
        self.exits[op["exit"]] = exit
        if name == "guard_always_fails":
            self.always_fail(exit)
            return
        if name == "guard_not_invalidated":
            if self.avoids(known_bugs.ADJACENT_INVALIDATIONS) and self.follows_invalidation():
                return
        if name == "guard_value" and args[0].type == "f":
            if self.avoids(known_bugs.FLOAT_GUARD_VALUE):
                args = [self.operate("convert_float_bytes_to_longlong", [arg]) for arg in args]
        if args:
            args[0] = self.trace.variable(args[0])
        self.trace.emit_guard(name, args, exit)

    def avoids(self, bug):
        # type: (str) -> bool
        return bug != self.context.exposed_bug

    def follows_invalidation(self):
        # type: () -> bool
        """Whether the last guard or label is a `guard_not_invalidated`, which would fail first."""
        for op in reversed(self.trace.ops):
            if op.is_guard() or op.getopnum() == rop.LABEL:
                return bool(op.getopnum() == rop.GUARD_NOT_INVALIDATED)
        return False

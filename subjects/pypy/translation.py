"""Turns a unit into PyPy's ops.

Most ops keep their name and their operands. The rest of this file gives the back end what PyPy's
front end and optimizer guarantee it; docs/pypy-backend.md lists those differences.
"""

from typing import Any, Dict, List, Optional

from rpython.jit.metainterp.history import ConstInt
from rpython.jit.metainterp.resoperation import ResOperation, rop

import known_bugs
import library
import memory
import protocol
import values
from protocol import Message
from traces import Entry, Exit, Finish, Label, Trace
from values import Box

SINGLE_SIGN = 1 << 31

RENAMED = {
    "float_demote": "cast_float_to_singlefloat",
    "float_promote": "cast_singlefloat_to_float",
}


class Translation(object):
    """One unit as a trace."""

    def __init__(self, unit, entry, labels, exposed_bug):
        # type: (Message, Entry, Dict[int, Label], str) -> None
        """`labels` has those of the case so far, and gets those of the unit."""
        self.types = unit["types"]  # type: List[str]
        self.bits = unit["bits"]  # type: List[Optional[str]]
        self.labels = labels
        self.exposed_bug = exposed_bug
        self.boxes = dict(zip(unit["inputs"], entry.boxes))  # type: Dict[int, Box]
        self.trace = Trace(entry.inputs)
        # By number, with the guards that the translation drops
        self.exits = {}  # type: Dict[int, Exit]
        for op in unit["ops"]:
            self.translate(op)

    def translate(self, op):
        # type: (Message) -> None
        name = op["op"]
        if name == "label":
            self.label(op)
        elif name == "jump":
            self.emit("jump", self.operands(op), self.labels[op["label"]])
        elif name == "finish":
            self.finish(op)
        elif name.startswith("guard_"):
            self.guard(op)
        else:
            result = self.compute(op)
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

    def emit(self, name, args, descr=None):
        # type: (str, List[Box], Any) -> Box
        op = ResOperation(getattr(rop, name.upper()), args, descr)
        self.trace.ops.append(op)
        return op

    def copy(self, box):
        # type: (Box) -> Box
        return self.emit("same_as_" + box.type, [box])

    def compute(self, op):
        # type: (Message) -> Box
        name = op["op"]
        args = self.operands(op)
        if name == "same_as":
            return self.copy(args[0])
        if name == "raw_load":
            value_type = self.types[op["to"]]
            descr = memory.item_descr(op.get("item", value_type))
            return self.emit("raw_load_" + values.kind_of(value_type), args, descr)
        if name == "raw_store":
            descr = memory.item_descr(op.get("item", self.types[op["args"][2]]))
            return self.emit(name, args, descr)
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
            args[0] = self.copy(args[0])
        if name in library.FUNCTIONS:
            function = library.FUNCTIONS[name]
            return self.emit(
                "call_" + args[0].type, [ConstInt(function.address)] + args, function.descr)
        if name in protocol.SHIFTS and args[1].is_constant():
            # A count that breaks its promise can still be in code that no run reaches.
            args[1] = ConstInt(args[1].getint() % 64)
        return self.emit(RENAMED.get(name, name), args)

    def label(self, op):
        # type: (Message) -> None
        # The inputs of a bridge may be constants, and one box may stand for several.
        args = []  # type: List[Box]
        for box in self.operands(op):
            args.append(self.copy(box) if box.is_constant() or box in args else box)
        self.boxes.update(zip(op["args"], args))
        self.labels[op["label"]] = Label("label%d" % op["label"])
        self.emit("label", args, self.labels[op["label"]])

    def finish(self, op):
        # type: (Message) -> None
        boxes = [box for box in self.exit_values(op) if box is not None]
        if len(boxes) <= 1:
            self.emit("finish", boxes, Finish(op["exit"], len(boxes)))
        else:
            self.always_fail(Exit(op["exit"], boxes))
            self.emit("finish", [], Finish(None, 0))

    def always_fail(self, exit):
        # type: (Exit) -> None
        if hasattr(rop, "GUARD_ALWAYS_FAILS"):
            self.emit_guard("guard_always_fails", [], exit)
        else:
            self.emit_guard("guard_true", [self.copy(ConstInt(0))], exit)

    def emit_guard(self, name, args, exit):
        # type: (str, List[Box], Exit) -> None
        self.emit(name, args, exit).setfailargs(list(exit.fail_args))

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
        if args and args[0].is_constant():
            args[0] = self.copy(args[0])
        self.emit_guard(name, args, exit)

    def avoids(self, bug):
        # type: (str) -> bool
        return bug != self.exposed_bug

    def follows_invalidation(self):
        # type: () -> bool
        """Whether the last guard or label is a `guard_not_invalidated`, which would fail first."""
        for op in reversed(self.trace.ops):
            if op.is_guard() or op.getopnum() == rop.LABEL:
                return bool(op.getopnum() == rop.GUARD_NOT_INVALIDATED)
        return False

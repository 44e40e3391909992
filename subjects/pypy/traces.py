"""What the back end compiles, and what is remembered of it.

PyPy's fail args are distinct variables. Its front end keeps constants and repeats in *resume data*,
and rebuilds the full list when a guard fails. An `Exit` does that job here.
"""

from typing import Any, Callable, Dict, List, NamedTuple, Optional

from rpython.jit.metainterp.history import (
    BasicFailDescr, BasicFinalDescr, JitCellToken, TargetToken)
from rpython.jit.metainterp.resoperation import ResOperation, rop

import values
from values import Box


class Label(TargetToken):
    def __init__(self, name):
        # type: (str) -> None
        TargetToken.__init__(self)
        self.name = name

    def __repr__(self):
        # type: () -> str
        return self.name


class Exit(BasicFailDescr):
    """The descr of a guard. One that the adapter adds, and that never fails, has no number."""

    def __init__(self, number, boxes):
        # type: (Optional[int], List[Optional[Box]]) -> None
        BasicFailDescr.__init__(self, number)
        self.number = number
        self.boxes = [box for box in boxes if box is not None]
        self.fail_args = []  # type: List[Optional[Box]]
        self.positions = {}  # type: Dict[Box, int]
        for box in boxes:
            if box is None or box.is_constant() or box in self.positions:
                self.fail_args.append(None)
            else:
                self.positions[box] = len(self.fail_args)
                self.fail_args.append(box)
        # The JitCellToken of the loop that it was compiled into
        self.token = None  # type: Any

    def __repr__(self):
        # type: () -> str
        return "unreachable" if self.number is None else "exit%d" % self.number

    def read(self, fail_arg):
        # type: (Callable[[int], int]) -> List[int]
        """The bits of the values that the code has left with, given those of each fail arg."""
        return [
            values.bits_of_constant(box) if box.is_constant() else fail_arg(self.positions[box])
            for box in self.boxes
        ]

    def resume(self):
        # type: () -> Entry
        """The start of a bridge from here."""
        live = [box for box in self.fail_args if box is not None]
        renamed = {box: values.new_input(box.type) for box in live}
        boxes = [box if box.is_constant() else renamed[box] for box in self.boxes]
        return Entry([renamed[box] for box in live], boxes)


class Finish(BasicFinalDescr):
    """The descr of a `finish` of PyPy's, which has one value at most. One that nothing
    reaches has no number."""

    def __init__(self, number, count):
        # type: (Optional[int], int) -> None
        BasicFinalDescr.__init__(self, number)
        self.number = number
        self.count = count

    def __repr__(self):
        # type: () -> str
        return "unreachable" if self.number is None else "exit%d" % self.number

    def read(self, fail_arg):
        # type: (Callable[[int], int]) -> List[int]
        return map(fail_arg, range(self.count))


# The variables that the back end is told of, and the box of each value that the case passes
Entry = NamedTuple("Entry", [("inputs", List[Box]), ("boxes", List[Box])])


def new_entry(kinds):
    # type: (List[str]) -> Entry
    inputs = [values.new_input(kind) for kind in kinds]
    return Entry(inputs, inputs)


class Trace(object):
    """A straight line of PyPy's ops that ends in a jump or a finish."""

    def __init__(self, inputs):
        # type: (List[Box]) -> None
        self.inputs = inputs
        self.ops = []  # type: List[Box]

    def emit(self, name, args, descr=None):
        # type: (str, List[Box], Any) -> Box
        self.ops.append(ResOperation(getattr(rop, name.upper()), args, descr))
        return self.ops[-1]

    def emit_guard(self, name, args, exit):
        # type: (str, List[Box], Exit) -> None
        self.emit(name, args, exit).setfailargs(list(exit.fail_args))

    def copy(self, box):
        # type: (Box) -> Box
        return self.emit("same_as_" + box.type, [box])

    def variable(self, box):
        # type: (Box) -> Box
        return self.copy(box) if box.is_constant() else box

    def listing(self, heading):
        # type: (str) -> str
        """The trace in the syntax of PyPy's logs and tests."""
        numbers = {}  # type: Dict[Box, int]

        def name(box):
            # type: (Optional[Box]) -> str
            if box is None:
                return "None"
            if box.is_constant():
                return repr(box.getvalue())
            return "%s%d" % (box.type, numbers.setdefault(box, len(numbers)))

        lines = ["# " + heading, "[%s]" % ", ".join(map(name, self.inputs))]
        for op in self.ops:
            args = [name(arg) for arg in op.getarglist()]
            descr = op.getdescr()
            if isinstance(descr, (Exit, Finish, Label)):
                args.append("descr=%r" % descr)
            elif isinstance(descr, JitCellToken):
                args.append("descr=<Loop>")
            elif descr is not None:
                args.append("descr=" + descr.repr_of_descr())
            line = "%s(%s)" % (op.getopname(), ", ".join(args))
            if op.type != "v":
                line = "%s = %s" % (name(op), line)
            if op.is_guard():
                line += " [%s]" % ", ".join(map(name, op.getfailargs()))
            lines.append(line)
        return "\n".join(lines) + "\n"

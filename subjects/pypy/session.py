"""Plays the steps of one case on the back end."""

import binascii
import sys
import traceback
from typing import Any, Callable, Dict, List, NamedTuple, Optional

from rpython.jit.metainterp.history import JitCellToken
from rpython.jit.metainterp.resoperation import ResOperation, rop

import memory
import values
from helpers import Helpers
from processor import Processor
from protocol import Message
from traces import Entry, Exit, Finish, Label, Trace, new_entry
from translation import Context, Translation

WaitingBridge = NamedTuple("WaitingBridge", [("guard", Exit), ("start", Label)])


def describe_exception():
    # type: () -> str
    """The exception being handled. Its first line, which groups findings, names its place."""
    kind, _, stack = sys.exc_info()
    assert kind is not None
    path, _, function, _ = traceback.extract_tb(stack)[-1]
    place = "/".join(path.split("/")[-2:])
    text = "%s in %s of %s\n%s" % (kind.__name__, function, place, traceback.format_exc())
    return text.decode("utf-8", "replace").encode("utf-8")


class Loop(object):
    """A loop of the case, with its bridges."""

    def __init__(self, input_kinds):
        # type: (List[str]) -> None
        self.input_kinds = input_kinds
        # PyPy's JitCellTokens: that of the entry, and all of them, with the bridges compiled apart
        self.entry = None  # type: Any
        self.tokens = []  # type: List[Any]
        # Each `guard_not_invalidated` that still passes, and the bridges that wait for it to fail
        self.valid_guards = []  # type: List[Exit]
        self.waiting_bridges = []  # type: List[WaitingBridge]


class Session(object):
    def __init__(self, cpu):
        # type: (Processor) -> None
        self.cpu = cpu
        self.listing = ""
        self.begin({"options": {"counters": "off", "expose": "nothing"}, "listing": False})

    def answer(self, request):
        # type: (Message) -> Message
        steps = {
            "case": self.begin,
            "buffer": self.buffer,
            "loop": self.loop,
            "bridge": self.bridge,
            "invalidate": self.invalidate,
            "run": self.run,
        }
        self.listing = ""
        try:
            reply = steps[request["request"]](request)
        except Exception:
            reply = {"error": describe_exception()}
        if self.listing:
            reply["listing"] = self.listing
        return reply

    def begin(self, request):
        # type: (Message) -> Message
        self.cpu.set_debug(request["options"]["counters"] == "on")
        self.exposed_bug = request["options"]["expose"]  # type: str
        self.wants_listing = request["listing"]  # type: bool
        self.loops = {}  # type: Dict[int, Loop]
        self.labels = {}  # type: Dict[int, Label]
        self.exits = {}  # type: Dict[int, Exit]
        self.helpers = Helpers()
        self.buffers = []  # type: List[memory.Buffer]
        return {}

    def buffer(self, request):
        # type: (Message) -> Message
        self.buffers.append(memory.Buffer(request["size"]))
        return {"address": self.buffers[-1].address}

    def loop(self, request):
        # type: (Message) -> Message
        loop = Loop([values.kind_of(request["types"][value]) for value in request["inputs"]])
        self.loops[request["loop"]] = loop
        token = self.compile_loop(loop, self.translate(request, new_entry(loop.input_kinds)))
        if loop.entry is not None:
            self.cpu.redirect_call_assembler(loop.entry, token)
        loop.entry = token
        return {}

    def bridge(self, request):
        # type: (Message) -> Message
        loop = self.loops[request["loop"]]
        guard = self.exits[request["guard"]]
        is_compiled = guard.token is not None
        if is_compiled and guard not in loop.valid_guards:
            self.compile_bridge(loop, guard, self.translate(request, guard.resume()))
            return {}

        # PyPy compiles a bridge only after its guard has failed, and this guard has no jump to
        # patch yet. Later units may need the bridge's labels and guards, so it is compiled apart.
        trace = self.translate(request, new_entry([box.type for box in guard.boxes]))
        start = Label("bridge%d" % request["guard"])
        trace.ops.insert(0, ResOperation(rop.LABEL, list(trace.inputs), start))
        self.compile_loop(loop, trace)
        if is_compiled:
            loop.waiting_bridges.append(WaitingBridge(guard, start))
        return {}

    def invalidate(self, request):
        # type: (Message) -> Message
        loop = self.loops[request["loop"]]
        for token in loop.tokens:
            self.cpu.invalidate_loop(token)
        for bridge in loop.waiting_bridges:
            self.connect(loop, bridge)
        loop.valid_guards = []
        loop.waiting_bridges = []
        return {}

    def run(self, request):
        # type: (Message) -> Message
        loop = self.loops[request["loop"]]
        self.helpers.start_run(request.get("answers", {}))
        exit, left = self.cpu.run(loop.entry, [int(bits, 16) for bits in request["args"]])
        if exit is None:
            return {"error": "the code left by an exit that it cannot reach"}
        return {
            "exit": exit,
            "values": ["%x" % bits for bits in left],
            "buffers": [binascii.hexlify(buffer.contents()) for buffer in self.buffers],
            "calls": self.helpers.log,
        }

    def translate(self, request, entry):
        # type: (Message, Entry) -> Trace
        context = Context(self.labels, self.helpers, self.callee, self.exposed_bug)
        unit = Translation(request, entry, context)
        self.exits.update(unit.exits)
        return unit.trace

    def callee(self, number, result):
        # type: (int, Optional[str]) -> Any
        loop = self.loops[number]
        if loop.entry is None:
            # The loop calls itself. As in PyPy, it calls a stand-in, which is redirected later.
            trace = Trace(new_entry(loop.input_kinds).inputs)
            trace.emit("finish", [], Finish(None, 0))
            loop.entry = self.compile_loop(loop, trace)
        return self.cpu.callee(loop.entry, result)

    def compile_loop(self, loop, trace):
        # type: (Loop, Trace) -> Any
        token = JitCellToken()
        loop.tokens.append(token)
        self.register(loop, token, trace, "loop")
        self.cpu.compile_loop(trace.inputs, trace.ops, token)
        return token

    def compile_bridge(self, loop, guard, trace):
        # type: (Loop, Exit, Trace) -> None
        self.register(loop, guard.token, trace, "bridge from %r" % guard)
        self.cpu.compile_bridge(guard, trace.inputs, trace.ops, guard.token)

    def connect(self, loop, bridge):
        # type: (Loop, WaitingBridge) -> None
        entry = bridge.guard.resume()
        trace = Trace(entry.inputs)
        trace.emit("jump", entry.boxes, bridge.start)
        self.compile_bridge(loop, bridge.guard, trace)

    def register(self, loop, token, trace, heading):
        # type: (Loop, Any, Trace, str) -> None
        """Notes a trace that is about to be compiled into `token`."""
        if self.wants_listing:
            self.listing += trace.listing(heading)
        for op in trace.ops:
            if op.is_guard():
                op.getdescr().token = token
            if op.getopnum() == rop.GUARD_NOT_INVALIDATED:
                loop.valid_guards.append(op.getdescr())


def warm_up(session):
    # type: (Session) -> None
    """Plays a small case. RPython builds types and C libraries when it first needs them."""
    unit = {"types": ["i64", "f64"], "bits": [None, None], "inputs": [0, 1], "loop": 0}
    guard = {"op": "guard_true", "args": [0], "exit": 0, "values": [0, 1]}
    first = {"op": "finish", "args": [], "exit": 1, "values": [0, 1]}
    second = {"op": "finish", "args": [], "exit": 2, "values": [1]}
    session.loop(dict(unit, ops=[guard, first]))
    session.bridge(dict(unit, guard=0, ops=[second]))
    for condition in ["0", "1"]:
        session.run({"loop": 0, "args": [condition, "0"]})


def start():
    # type: () -> Callable[[Message], Message]
    session = Session(Processor())
    warm_up(session)
    return session.answer

"""An adapter of the mode `run`, which interprets. Its argument may name a part to get wrong."""

import operator
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from minimal import Message, serve

WRONG = sys.argv[1:]
MASK = (1 << 64) - 1


def signed(bits: int, width: int = 64) -> int:
    return (bits + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def extended(bits: int, item: str) -> int:
    width = int(item[1:])
    return signed(bits, width) if item[0] == "i" else bits % (1 << width)


def with_signs(compare: Callable[[int, int], Any]) -> Callable[[int, int], Any]:
    return lambda a, b: compare(signed(a), signed(b))


def shift_left(value: int, count: int) -> int:
    assert count < 64, "the promise is broken"
    return value << count


BINARY: dict[str, Callable[[int, int], Any]] = {"int_add": operator.add, "int_sub": operator.sub}
BINARY |= {"int_eq": operator.eq, "int_ne": operator.ne, "int_and": operator.and_}
BINARY["int_mul"] = operator.add if "value" in WRONG else operator.mul
for relation in ("lt", "le", "gt", "ge"):
    BINARY[f"uint_{relation}"] = getattr(operator, relation)
    BINARY[f"int_{relation}"] = with_signs(getattr(operator, relation))
OPS = [*BINARY, "raw_load", "raw_store", "call", "guard_not_invalidated"]
BINARY["int_lshift"] = shift_left


class Case:
    def __init__(self) -> None:
        # Each entry is a unit, a position among its ops, and the values that it receives.
        self.entries: dict[tuple[str, int], tuple[Message, int, list[int]]] = {}
        self.invalidated: list[Message] = []
        self.units: list[Message] = []
        self.buffers: dict[int, bytearray] = {}
        self.calls: list[Message] = []
        self.answers: dict[str, list[str]] = {}

    def add_unit(self, unit: Message) -> None:
        kind = unit["request"]
        self.entries[kind, unit["guard" if kind == "bridge" else "loop"]] = unit, 0, unit["inputs"]
        self.units.append(unit)
        for position, op in enumerate(unit["ops"]):
            if op["op"] == "label":
                self.entries["label", op["label"]] = unit, position + 1, op["args"]

    def add_buffer(self, size: int) -> int:
        """As with mmap, each lies below the last."""
        address = (min(self.buffers, default=1 << 40) - 4096) // 4096 * 4096 - size
        self.buffers[address] = bytearray(size)
        return address

    def memory(self, address: int, item: str) -> memoryview:
        start = max(start for start in self.buffers if start <= address & MASK)
        return memoryview(self.buffers[start])[(address & MASK) - start :][: int(item[1:]) // 8]

    def store(self, address: int, item: str, value: int) -> None:
        place = self.memory(address, item)
        if "buffer" not in WRONG:
            place[:] = value.to_bytes(8, "little")[: len(place)]

    def call(self, op: Message, callee: int, args: list[int]) -> int:
        logged = args[::-1] if "call" in WRONG else args
        self.calls.append({"callee": callee, "args": [f"{arg:x}" for arg in logged]})
        if op["helper"] == "poke":
            self.store(args[0], "i64", args[1])
        if op["helper"] == "answer":
            left = self.answers.get(str(callee), ["0"])
            return int(left.pop(0) if len(left) > 1 else left[0], 16)
        return sum(position * arg for position, arg in enumerate(args, 1))

    def compute(self, op: Message, args: list[int]) -> int:
        name = op["op"]
        if name == "raw_load":
            loaded = int.from_bytes(self.memory(args[0] + args[1], op["item"]), "little")
            return extended(loaded, op["item"])
        if name == "raw_store":
            self.store(args[0] + args[1], op["item"], args[2])
        elif name == "call":
            return extended(self.call(op, args[0], args[1:]), op.get("item", "i64"))
        elif name != "label":
            return int(BINARY[name](*args))
        return 0

    def leaves(self, unit: Message, op: Message, args: list[int]) -> bool:
        if op["op"] == "guard_not_invalidated":
            return any(unit is other for other in self.invalidated)
        name: str = op["op"]
        return name == "finish" or bool(args[0]) == (name == "guard_false")

    def run(self, entry: tuple[str, int], passed: list[int]) -> tuple[int, list[int]]:
        while entry in self.entries:
            unit, start, receivers = self.entries[entry]
            values = {number: int(bits, 16) for number, bits in enumerate(unit["bits"]) if bits}
            values.update(zip(receivers, passed, strict=True))
            for op in unit["ops"][start:]:
                args = [values[arg] for arg in op["args"]]
                if op["op"] == "jump":
                    entry, passed = ("label", op["label"]), args
                    break
                if "exit" not in op:
                    values[op.get("to", -1)] = self.compute(op, args) & MASK
                elif self.leaves(unit, op, args):
                    passed = [values[value] for value in op["values"] if value is not None]
                    entry = "bridge", op["exit"]
                    break
        return entry[1], passed

    def answer_run(self, request: Message) -> Message:
        if "crash" in WRONG:
            os.kill(os.getpid(), signal.SIGSEGV)
        while "end" in WRONG:
            pass
        self.calls = []
        self.answers = request.get("answers", {})
        number, values = self.run(("loop", request["loop"]), [int(a, 16) for a in request["args"]])
        return {
            "exit": number,
            "values": [f"{value:x}" for value in values],
            "buffers": [buffer.hex() for buffer in self.buffers.values()],
            "calls": self.calls,
        }


case = Case()


def answer(request: Message) -> Message:
    global case
    kind = request["request"]
    if kind == "hello":
        ops = [*OPS, {"op": "int_lshift", "requires": ["in_range"]}]
        identity = {"protocol": 1, "name": "interpreting", "version": "2", "mode": "run"}
        return identity | {"targets": ["x86_64"], "ops": ops, "sources": []}
    if kind == "run":
        return case.answer_run(request)
    if kind == "buffer":
        return {"address": case.add_buffer(request["size"])}
    if kind == "case":
        case = Case()
    elif kind == "invalidate":
        case.invalidated += [unit for unit in case.units if unit["loop"] == request["loop"]]
    else:
        case.add_unit(request)
    return {}


serve(answer)

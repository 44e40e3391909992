"""Adds objects, calls, exceptions and blocks to the minimal adapter.

It knows nothing of sidexit's layouts, so its code is right only if the fields of each op are.
"""

import struct
from typing import Any

from minimal import Message, honest_answer, parts, serve

RAX, RCX, RBP = 0, 1, 5
STORE = 0x89
JUMP_IF_EQUAL, JUMP_IF_UNEQUAL, JUMP_IF_NOT_LESS = "84", "85", "8d"

# rax from [rax], and [rax] from rcx.
LOADS = {"i8": "480fbe00", "u8": "0fb600", "i16": "480fbf00", "u16": "0fb700", "i32": "486300"}
LOADS |= {"u32": "8b00", "i64": "488b00", "ref": "488b00"}
STORES = {"8": "8808", "16": "668908", "32": "8908", "64": "488908", "ef": "488908"}

FIELDS = ["getfield_gc", "setfield_gc"]
ITEMS = ["getarrayitem_gc", "setarrayitem_gc", "getinteriorfield_gc", "setinteriorfield_gc"]
ITEMS += ["strgetitem", "strsetitem", "unicodegetitem", "unicodesetitem"]
INDEXED = ["gc_load_indexed", "gc_store_indexed"]
RAW = ["raw_load", "raw_store"]
LENGTHS = ["arraylen_gc", "strlen", "unicodelen"]
NEW = ["new", "new_with_vtable", "new_array", "new_array_clear", "newstr", "newunicode"]
CLASS_GUARDS = ["guard_class", "guard_subclass", "guard_gc_type", "guard_is_object"]
OTHERS = ["guard_no_exception", "guard_exception", "call", "call_assembler", "same_as", "int_and"]
OTHERS += ["block", "goto", "branch", "switch"]
# Blocks are labels here, and their ids are the unit's own.
FIRST_BLOCK = 1_000_000

MinimalUnit: Any = parts["Unit"]


class Unit(MinimalUnit):  # type: ignore[misc]
    def emit(self, text: str, *words: int) -> None:
        self.code += bytes.fromhex(text) + struct.pack(f"<{len(words)}I", *words)

    def address_in_rax(self, address: int) -> None:
        self.code += b"\x48\xb8" + struct.pack("<Q", address)

    def keep_result(self, op: Message) -> None:
        if "to" in op:
            self.move(STORE, RAX, RBP, -1 - op["to"])

    def add_scaled(self, index: int, scale: int) -> None:
        self.read(RCX, index)
        self.emit("4869c9", scale)
        self.emit("4801c8")

    def access(self, op: Message) -> None:
        name, args = op["op"], op["args"]
        self.read(RAX, args[0])
        self.emit("4805", op.get("offset", 0))
        if name in ITEMS + RAW:
            self.add_scaled(args[1], op.get("stride", 1))
        if name in INDEXED:
            self.add_scaled(args[1], int(self.bits[args[-2]], 16))
            self.add_scaled(args[-1], 1)
        item = op.get("item", "i64")
        if "to" in op:
            self.emit(LOADS[item])
        else:
            self.read(RCX, args[1 if name in FIELDS else 2])
            self.emit(STORES[item[1:]])

    def allocate(self, op: Message) -> None:
        self.emit("48c7c0", op["size"] + 7)
        if op["args"]:
            self.add_scaled(op["args"][0], op["stride"])
        self.emit("57 57 4883e0f8 4889c7")
        self.address_in_rax(op["allocator"])
        self.emit("ffd0 5f 5f c700", op["class"])
        if op["args"]:
            self.read(RCX, op["args"][0])
            self.emit("488988", op["offset"])

    def call(self, op: Message) -> None:
        callee, *args = op["args"]
        padding = len(args[6:]) % 2
        self.emit("57 57" + "50" * padding)
        for arg in reversed(args):
            self.read(RAX, arg)
            self.emit("50")
        self.emit("".join(["5f", "5e", "5a", "59", "4158", "4159"][: len(args)]))
        self.read(RAX, callee)
        self.emit("ffd0 4881c4", 8 * (len(args[6:]) + padding))
        self.emit("5f 5f")
        if "item" in op:
            self.emit("50 4889e0" + LOADS[op["item"]] + "59")

    def leave_unless(self, condition: str, op: Message) -> None:
        self.emit("0f" + condition, 0)
        start = len(self.code)
        self.leave(op)
        self.code[start - 4 : start] = struct.pack("<i", len(self.code) - start)

    def guard_class(self, op: Message) -> None:
        self.read(RAX, op["args"][0])
        self.emit("8b08")
        if "parents" in op:
            self.address_in_rax(op["parents"])
            self.emit("81f9", op["class"])
            self.emit("7605 8b0c88 ebf3")  # While it is above, go to its parent.
        self.emit("81f9", op["class"])
        self.leave_unless(JUMP_IF_NOT_LESS if op["op"] == "guard_is_object" else JUMP_IF_EQUAL, op)

    def guard_exception(self, op: Message) -> None:
        self.address_in_rax(op["exception"])
        self.emit("488b10 4885d2")
        if op["op"] == "guard_exception":
            self.emit("b9 00000000 7402 8b0a 81f9", op["class"])
        self.leave_unless(JUMP_IF_EQUAL, op)
        self.emit("48c700 00000000 4889d0")

    def take_edge(self, edge: Message) -> None:
        super().compile({"op": "jump", "args": edge["args"], "label": FIRST_BLOCK + edge["block"]})

    def choose_edge(self, op: Message) -> None:
        *edges, last = op["edges"]
        for position, edge in enumerate(edges):
            self.read(RAX, op["args"][0])
            if op["op"] == "branch":
                self.emit("4885c0 0f" + JUMP_IF_EQUAL, 0)
            else:
                self.read(RCX, op["keys"][position])
                self.emit("4839c8 0f" + JUMP_IF_UNEQUAL, 0)
            start = len(self.code)
            self.take_edge(edge)
            self.code[start - 4 : start] = struct.pack("<i", len(self.code) - start)
        self.take_edge(last)

    def compile(self, op: Message) -> None:
        name = op["op"]
        if name in FIELDS + ITEMS + INDEXED + RAW + LENGTHS:
            self.access(op)
        elif name in NEW:
            self.allocate(op)
        elif name in CLASS_GUARDS:
            self.guard_class(op)
        elif "exception" in op:
            self.guard_exception(op)
        elif "edges" in op:
            self.choose_edge(op)
        elif name == "block":
            parts["labels"][FIRST_BLOCK + op["block"]] = self.here()
            self.receive(op["args"])
        elif name == "call":
            self.call(op)
        elif name == "call_assembler":
            self.send(op["args"])
            self.address_in_rax(op["cell"])
            self.emit("57 57 ff10 5f 5f 488b07")
        elif name == "same_as":
            self.read(RAX, op["args"][0])
        else:
            super().compile(op)
        self.keep_result(op)


parts["Unit"] = Unit
parts["ARITHMETIC"]["int_and"] = "4821c8"
parts["GREETING"]["name"] = "objects"
parts["GREETING"]["types"] = ["ref"]
parts["GREETING"]["ops"] += FIELDS + ITEMS + INDEXED + RAW + LENGTHS + NEW + CLASS_GUARDS + OTHERS
serve(honest_answer)

"""PyPy's back end, set up to run untranslated, and the runtime around its code.

PyPy keeps a trace's values in a *jitframe* on the heap, which a bridge may exchange for a deeper
one. Its own frames are slow to emulate, and code that overruns one would mostly get away with it.
So each frame here is filled with poison, and ends at a page which cannot be touched.
"""

import ctypes
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Tuple

from rpython.jit.backend.llsupport.gc import GcLLDescr_boehm
from rpython.jit.backend.x86.runner import CPU_X86_64
from rpython.jit.metainterp.history import JitCellToken
from rpython.rlib import rgil
from rpython.rtyper.lltypesystem import llmemory, rffi

import speed
from memory import Buffer, word_at
from values import double_from_bits, wrap_constants

WORD = 8
POISON = 0xDD

LoopFunction = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)

# What `call_assembler` needs to know of the callee's interpreter
Driver = NamedTuple("Driver", [("assembler_helper_adr", int), ("index_of_virtualizable", int)])


class Processor(CPU_X86_64):
    # The profiler's map of the code would need a C library to be built at each start.
    HAS_CODEMAP = False

    def __init__(self):
        # type: () -> None
        speed.take_shortcuts()
        wrap_constants()
        # Only frames are allocated, so the collector that PyPy's own tests use is not needed.
        GcLLDescr_boehm.malloc_fn_ptr = None
        CPU_X86_64.__init__(self, rtyper=None, stats=None)
        self.slots_offset = self.get_baseofs_of_frame_field()  # type: int
        self.depth_offset = self.signedarraydescr.lendescr.offset  # type: int
        self.exit_offset = self.get_ofs_of_frame_field("jf_descr")  # type: int
        self.frames = {}  # type: Dict[int, Buffer]
        self.exits = {}  # type: Dict[int, Any]
        self.callbacks = []  # type: List[object]

        self.thread_locals = Buffer(4096)
        self.interpreter_lock = Buffer(WORD)
        rgil.gil_fetch_fastgil = lambda: self.interpreter_lock.address
        self.realloc_frame = self.c_function(self.deepen, ctypes.c_long)
        allocate = self.c_function(lambda _, depth: self.new_frame(depth), ctypes.c_long)
        self.gc_ll_descr.get_malloc_fn_addr = lambda name: {"malloc_array": allocate}[name]
        self.result_as_word = self.c_function(
            lambda frame, _: self.first_value(frame), ctypes.c_uint64)
        self.result_as_double = self.c_function(
            lambda frame, _: double_from_bits(self.first_value(frame)), ctypes.c_double)
        self.setup_once()

    def c_function(self, function, result):
        # type: (Callable[[int, int], object], Any) -> int
        """The address of a C function of two words."""
        callback = ctypes.CFUNCTYPE(result, ctypes.c_long, ctypes.c_long)(function)
        self.callbacks.append(callback)
        return int(ctypes.cast(callback, ctypes.c_void_p).value or 0)

    def new_frame(self, depth):
        # type: (int) -> int
        frame = Buffer(self.slots_offset + depth * WORD)
        self.frames[frame.address] = frame
        word_at(frame.address + self.depth_offset).value = depth
        ctypes.memset(frame.address + self.slots_offset, POISON, depth * WORD)
        return frame.address

    def deepen(self, old_frame, depth):
        # type: (int, int) -> int
        """What a bridge calls if it needs more slots."""
        frame = self.new_frame(depth)
        ctypes.memmove(frame, old_frame, self.frames[old_frame].size)
        word_at(frame + self.depth_offset).value = depth
        del self.frames[old_frame]
        return frame

    def take_result(self, frame):
        # type: (int) -> Tuple[Optional[int], List[int]]
        """Frees a frame that the code has left. Gives the exit's number and its values."""
        key = word_at(frame + self.exit_offset).value
        if key not in self.exits:
            self.exits[key] = self.get_latest_descr(rffi.cast(llmemory.GCREF, frame))
        exit = self.exits[key]
        slots = frame + self.slots_offset
        bits = exit.read(lambda position: word_at(slots + WORD * int(exit.rd_locs[position])).value)
        del self.frames[frame]
        return exit.number, bits

    def first_value(self, frame):
        # type: (int) -> int
        _, bits = self.take_result(frame)
        return bits[0] if bits else 0

    def run(self, token, arguments):
        # type: (Any, List[int]) -> Tuple[Optional[int], List[int]]
        compiled = token.compiled_loop_token
        frame = self.new_frame(compiled.frame_info.jfi_frame_depth)
        for offset, bits in zip(compiled._ll_initial_locs, arguments):
            word_at(frame + self.slots_offset + offset).value = bits
        function = LoopFunction(token._ll_function_addr)
        return self.take_result(function(frame, self.thread_locals.address))

    def callee(self, token, result):
        # type: (Any, Optional[str]) -> Any
        """The descr of a `call_assembler`. In PyPy the callee fixes the type of the result."""
        descr = JitCellToken()
        descr.compiled_loop_token = token.compiled_loop_token
        descr._ll_function_addr = token._ll_function_addr
        helper = self.result_as_double if result == "f64" else self.result_as_word
        descr.outermost_jitdriver_sd = Driver(helper, index_of_virtualizable=-1)
        return descr

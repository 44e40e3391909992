"""PyPy's back end, set up to run untranslated, and the frames that its code runs in.

PyPy keeps a trace's values in a *jitframe* on the heap, which a bridge may exchange for a deeper
one. Its own frames are slow to emulate, and code that overruns one would mostly get away with it.
So each frame here is filled with poison, and ends at a page which cannot be touched.
"""

import ctypes
from typing import Any, List

from rpython.jit.backend.llsupport.gc import GcLLDescr_boehm
from rpython.jit.backend.x86.runner import CPU_X86_64
from rpython.rtyper.lltypesystem import llmemory, rffi

import speed
from memory import Buffer

WORD = 8
POISON = 0xDD

LoopFunction = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
DeepenFunction = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long)


def word_at(address):
    # type: (int) -> ctypes.c_uint64
    return ctypes.c_uint64.from_address(address)


class Processor(CPU_X86_64):
    # The profiler's map of the code would need a C library to be built at each start.
    HAS_CODEMAP = False

    def __init__(self):
        # type: () -> None
        speed.take_shortcuts()
        # No case allocates, so the collector that PyPy's own tests use need not be installed.
        GcLLDescr_boehm.malloc_fn_ptr = None
        CPU_X86_64.__init__(self, rtyper=None, stats=None)
        self.slots_offset = self.get_baseofs_of_frame_field()  # type: int
        self.depth_offset = self.signedarraydescr.lendescr.offset  # type: int
        self.frames = []  # type: List[Buffer]
        self.deepen_callback = DeepenFunction(self.deepen)
        self.realloc_frame = ctypes.cast(self.deepen_callback, ctypes.c_void_p).value
        self.setup_once()

    def new_frame(self, depth):
        # type: (int) -> int
        frame = Buffer(self.slots_offset + depth * WORD)
        self.frames.append(frame)
        word_at(frame.address + self.depth_offset).value = depth
        ctypes.memset(frame.address + self.slots_offset, POISON, depth * WORD)
        return frame.address

    def deepen(self, old_frame, depth):
        # type: (int, int) -> int
        """What a bridge calls if it needs more slots."""
        frame = self.new_frame(depth)
        ctypes.memmove(frame, old_frame, self.frames[-2].size)
        word_at(frame + self.depth_offset).value = depth
        ctypes.memset(old_frame, POISON, self.frames[-2].size)
        return frame

    def run(self, token, arguments):
        # type: (Any, List[int]) -> DeadFrame
        """Runs a loop on the bits of its arguments. The result is good until the next run."""
        compiled = token.compiled_loop_token
        self.frames = []
        frame = self.new_frame(compiled.frame_info.jfi_frame_depth)
        for offset, bits in zip(compiled._ll_initial_locs, arguments):
            word_at(frame + self.slots_offset + offset).value = bits
        frame = LoopFunction(token._ll_function_addr)(frame, None)
        exit = self.get_latest_descr(rffi.cast(llmemory.GCREF, frame))
        return DeadFrame(exit, frame + self.slots_offset)


class DeadFrame(object):
    """What a run has left behind."""

    def __init__(self, exit, slots):
        # type: (Any, int) -> None
        self.exit = exit
        self.slots = slots

    def bits(self, position):
        # type: (int) -> str
        """Those of a fail arg."""
        return "%x" % word_at(self.slots + WORD * int(self.exit.rd_locs[position])).value

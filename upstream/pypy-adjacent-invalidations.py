"""PyPy's x86 back end patches a guard_not_invalidated over the jump of one just before it.

Run it on Python 2.7 with rpython installed or on PYTHONPATH. It exits 1 while the bug is there.
With one to four bytes of code between the two guards, the first jump goes astray instead.
"""

import sys

from rpython.jit.backend.llsupport.gc import GcLLDescr_boehm
from rpython.jit.backend.x86.runner import CPU_X86_64
from rpython.jit.metainterp.history import BasicFailDescr, BasicFinalDescr, JitCellToken
from rpython.jit.tool.oparser import parse

GcLLDescr_boehm.malloc_fn_ptr = None  # Nothing allocates, so libgc is not needed.
cpu = CPU_X86_64(rtyper=None, stats=None)
cpu.setup_once()

first = BasicFailDescr(1)
loop = parse("""
[]
guard_not_invalidated(descr=first) []
guard_not_invalidated(descr=second) []
finish(descr=done)
""", namespace={"first": first, "second": BasicFailDescr(2), "done": BasicFinalDescr(3)})
token = JitCellToken()
cpu.compile_loop(loop.inputargs, loop.operations, token)
cpu.invalidate_loop(token)

exit = cpu.get_latest_descr(cpu.execute_token(token))
if exit is not first:
    print("wrong: the loop leaves by exit %d, and not by 1" % exit.identifier)
    sys.exit(1)

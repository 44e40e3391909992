"""PyPy's x86 back end lets a NaN pass a guard_value on any float, and -0.0 one on 0.0.

Run it on Python 2.7 with rpython installed or on PYTHONPATH. It exits 1 while the bug is there.

A PyPy that is translated shows it too. This prints 3.0, and nan with `--jit off`:

    from __pypy__ import _promote
    print([_promote(x) * 2.0 for x in [1.5] * 5000 + [float("nan")]][-1])
"""

import sys

from rpython.jit.backend.llsupport.gc import GcLLDescr_boehm
from rpython.jit.backend.x86.runner import CPU_X86_64
from rpython.jit.metainterp.history import BasicFailDescr, BasicFinalDescr, JitCellToken
from rpython.jit.tool.oparser import parse

GcLLDescr_boehm.malloc_fn_ptr = None  # Nothing allocates, so libgc is not needed.
cpu = CPU_X86_64(rtyper=None, stats=None)
cpu.setup_once()

differs = BasicFailDescr(1)
loop = parse("""
[f0]
guard_value(f0, 0.0, descr=differs) []
finish(descr=same)
""", namespace={"differs": differs, "same": BasicFinalDescr(2)})
token = JitCellToken()
cpu.compile_loop(loop.inputargs, loop.operations, token)

status = 0
for x in [1.0, float("nan"), -0.0]:
    if cpu.get_latest_descr(cpu.execute_token(token, x)) is not differs:
        print("wrong: %r passes guard_value(f0, 0.0)" % x)
        status = 1
sys.exit(status)

"""What the adapter tells sidexit that it takes."""

from typing import Any, Dict, List

import known_bugs

Message = Dict[str, Any]

# PyPy has each of these under the same name.
INTEGER_OPS = """
    int_mul int_and int_or int_xor int_neg int_invert uint_mul_high int_is_true int_is_zero
    int_force_ge_zero int_signext int_add_ovf int_sub_ovf int_mul_ovf
    guard_no_overflow guard_overflow
""".split()
FLOAT_OPS = """
    float_add float_sub float_mul float_truediv float_neg float_abs
    float_lt float_le float_eq float_ne float_gt float_ge cast_int_to_float cast_float_to_int
    convert_float_bytes_to_longlong convert_longlong_bytes_to_float
""".split()
# PyPy leaves the result open for any other count.
SHIFTS = ["int_lshift", "int_rshift", "uint_rshift"]

# In PyPy's traces these are calls.
CALLED_OPS = """
    int_div int_mod uint_div uint_mod
    float_sqrt float_floor float_ceil float_trunc float_nearest float_copysign float_fma
""".split()

# PyPy does not compute with singles. It keeps their bits in an integer, to move and convert them.
OPS_ON_ANY_TYPE = """
    same_as force_spill float_demote float_promote raw_load raw_store
    guard_value guard_not_invalidated guard_always_fails
""".split()


def greeting(version):
    # type: (str) -> Message
    ops = []  # type: List[object]
    ops += INTEGER_OPS + OPS_ON_ANY_TYPE
    ops += [{"op": name, "types": ["i64", "f64"]} for name in FLOAT_OPS + CALLED_OPS]
    ops += [{"op": name, "requires": ["in_range"]} for name in SHIFTS]
    return {
        "protocol": 1,
        "name": "pypy",
        "version": version,
        "mode": "run",
        "targets": ["x86_64"],
        "types": ["i64", "f64", "f32"],
        "ops": ops,
        "options": [
            {"name": "counters", "values": ["off", "on"], "weights": [3, 1]},
            known_bugs.OPTION,
        ],
        "slow": True,
    }

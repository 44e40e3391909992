"""What the adapter tells sidexit that it takes."""

from typing import Any, Dict, List

import known_bugs

Message = Dict[str, Any]

# Most of these have the same name in PyPy.
OPS = """
    int_mul int_and int_or int_xor int_neg int_invert uint_mul_high int_is_true int_is_zero
    int_force_ge_zero int_signext int_add_ovf int_sub_ovf int_mul_ovf
    int_div int_mod uint_div uint_mod
    float_add float_sub float_mul float_truediv float_sqrt float_neg float_abs
    float_lt float_le float_eq float_ne float_gt float_ge
    cast_int_to_float cast_float_to_int float_demote float_promote
    convert_float_bytes_to_longlong convert_longlong_bytes_to_float
    same_as force_spill raw_load raw_store
    guard_value guard_no_overflow guard_overflow guard_not_invalidated guard_always_fails
    guard_no_exception guard_not_forced
""".split()

CALLS = "call call_may_force call_release_gil call_assembler cond_call cond_call_value".split()

# PyPy leaves the result open for a count that is out of range.
SHIFTS = ["int_lshift", "int_rshift", "uint_rshift"]

# PyPy calls the C library for these, with doubles.
MATH_OPS = "float_floor float_ceil float_trunc float_nearest float_copysign float_fma".split()


def greeting(version, sources):
    # type: (str, List[str]) -> Message
    ops = []  # type: List[object]
    ops += OPS + CALLS
    ops += [{"op": name, "types": ["f64"]} for name in MATH_OPS]
    ops += [{"op": name, "requires": ["in_range"]} for name in SHIFTS]
    return {
        "protocol": 1,
        "name": "pypy",
        "version": version,
        "sources": sources,
        "mode": "run",
        "targets": ["x86_64"],
        "types": ["i64", "f64", "f32"],
        "ops": ops,
        "options": [
            {"name": "counters", "values": ["off", "on"], "weights": [3, 1]},
            known_bugs.OPTION,
        ],
    }

"""Shortcuts past RPython's emulation of C memory, which takes most of the untranslated time.

None of them changes a decision of the back end, or a byte of its code.
"""

import ctypes
from typing import Any, Dict, Tuple

from rpython.jit.backend.llsupport.asmmemmgr import BlockBuilderMixin
from rpython.rtyper.lltypesystem import lltype, rffi


def collect_code_in_a_list():
    # type: () -> None
    """The assembler otherwise writes each byte into an emulated array, and copies it out again."""

    def init_block_builder(builder):
        # type: (Any) -> None
        builder.chars = []
        builder.writechar = builder.chars.append
        builder.overwrite = builder.chars.__setitem__

    def get_relative_pos(builder, break_basic_block=True):
        # type: (Any, bool) -> int
        return len(builder.chars)

    def copy_to_raw_memory(builder, address):
        # type: (Any, int) -> None
        ctypes.memmove(address, "".join(builder.chars), len(builder.chars))

    BlockBuilderMixin.init_block_builder = init_block_builder
    BlockBuilderMixin.get_relative_pos = get_relative_pos
    BlockBuilderMixin._copy_to_raw_memory = copy_to_raw_memory


def remember_integer_casts():
    # type: () -> None
    """The place of each fail arg goes through several of them."""
    cast = rffi.cast
    results = {}  # type: Dict[Tuple[int, int], Any]

    def remembering_cast(target, value):
        # type: (Any, Any) -> Any
        if not (isinstance(target, lltype.Number) and isinstance(value, (int, long))):  # noqa: F821
            return cast(target, value)
        key = (id(target), int(value))
        if key not in results:
            results[key] = cast(target, value)
        return results[key]

    rffi.cast = remembering_cast


def take_shortcuts():
    # type: () -> None
    collect_code_in_a_list()
    remember_integer_casts()

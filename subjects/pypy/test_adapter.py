"""Breaks the back end on purpose, to see that the adapter reports it and goes on."""

import io
import json
import unittest
from typing import Any, List

import adapter
import loading
from protocol import Message

with loading.rpython(None, lambda text: None):
    from rpython.jit.backend.x86.regalloc import RegAlloc

    import session
    answer = session.start()

CASE = {"request": "case", "options": {"counters": "off", "expose": "nothing"}, "listing": True}
LOOP = {
    "request": "loop",
    "loop": 0,
    "types": ["i64"],
    "bits": [None],
    "inputs": [0],
    "ops": [{"op": "guard_true", "args": [0], "exit": 0, "values": [0]},
            {"op": "finish", "args": [], "exit": 1, "values": []}],
}
# It has more live values than there are registers, so it needs a deeper frame than the loop.
SUMS = [{"op": "int_add", "args": [k, 20], "to": k + 1} for k in range(19)]  # type: List[Message]
BRIDGE = {
    "request": "bridge",
    "loop": 0,
    "guard": 0,
    "types": ["i64"] * 21,
    "bits": [None] * 20 + ["1"],  # type: ignore
    "inputs": [0],
    "ops": SUMS + [{"op": "finish", "args": [], "exit": 2, "values": range(20)}],
}
RUN = {"request": "run", "loop": 0, "args": ["0"]}


def play(*requests):
    # type: (*Any) -> List[Message]
    lines = io.BytesIO("".join(json.dumps(request) + "\n" for request in requests))
    replies = io.BytesIO()
    adapter.relay(answer, {}, lines, replies)
    return [json.loads(line) for line in replies.getvalue().splitlines()]


class BrokenBackEnd(unittest.TestCase):
    def replace(self, name, method):
        # type: (str, Any) -> None
        self.addCleanup(setattr, RegAlloc, name, vars(RegAlloc)[name])
        setattr(RegAlloc, name, method)

    def test_a_sound_bridge_deepens_the_frame(self):
        # type: () -> None
        replies = play(CASE, LOOP, BRIDGE, RUN)
        self.assertEqual(replies[3]["values"], ["%x" % k for k in range(20)])

    def test_a_frame_that_is_too_shallow_is_a_crash_and_the_next_case_runs(self):
        # type: () -> None
        self.replace("get_final_frame_depth", lambda allocator: 1)
        replies = play(CASE, LOOP, BRIDGE, RUN, CASE, LOOP, RUN)
        self.assertEqual(replies[3]["error"], "the compiled code died of SIGSEGV")
        self.assertEqual(replies[6]["exit"], 0)

    def test_an_exception_names_its_place_and_comes_with_the_trace(self):
        # type: () -> None
        self.replace("loc", lambda allocator, box: None)
        reply = play(CASE, LOOP)[1]
        self.assertRegexpMatches(reply["error"], r"^AttributeError in \w+ of x86/\w+\.py\n")
        self.assertIn("guard_true(i0, descr=exit0) [i0]", reply["listing"])


if __name__ == "__main__":
    unittest.main()

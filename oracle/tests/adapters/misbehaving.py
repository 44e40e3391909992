"""The minimal adapter, which does the misdeed that its argument names when it meets `int_mul`."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from minimal import Message, honest_answer, serve

MISDEED = sys.argv[1]
wants_listing = False


def note(name: str, text: object) -> None:
    with open(name, "a") as file:
        print(text, file=file)


def start_grandchild() -> None:
    """It has a session of its own, and its parent is gone."""
    script = "sleep 1000 </dev/null >/dev/null 2>&1 & echo $! >>pids"
    subprocess.run(["sh", "-c", script], start_new_session=True, check=True)


def stall() -> None:
    while MISDEED == "spin":
        pass
    while MISDEED == "doze":
        time.sleep(0.002)
    if MISDEED == "spin_in_child":
        subprocess.run([sys.executable, "-c", "while True: pass"], check=False)
    if MISDEED == "sleep":
        note("asleep", "")
        time.sleep(1000)
    while MISDEED == "complain":
        print("still waiting", file=sys.stderr)
        time.sleep(0.01)
    if MISDEED == "be_held_up":
        # It stands for an adapter that gets no core for twice its time limit.
        subprocess.Popen(["sh", "-c", f"sleep 4.5; kill -CONT {os.getpid()}"])
        os.kill(os.getpid(), signal.SIGSTOP)


def die(size: int) -> None:
    if MISDEED == "raise":
        raise ValueError(f"no register for op {size}")
    if MISDEED == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if MISDEED == "be_killed_once" and not Path("killed").exists():
        note("killed", "")
        os.kill(os.getpid(), signal.SIGKILL)
    if MISDEED == "break_for_good":
        note("broken", "")
        sys.exit(1)


def misbehave(request: Message) -> Message:
    stall()
    die(len(request["ops"]))
    if MISDEED == "chatter":
        print("compiling...")
    while MISDEED == "flood":
        sys.stdout.write("x" * 65536)
    if MISDEED == "error":
        return {"error": f"no register for op {len(request['ops'])}\nin the second line"}
    if MISDEED == "limit":
        return {"limit": "it is too large"}
    if MISDEED == "miscompile":
        for op in request["ops"]:
            op["op"] = op["op"].replace("int_mul", "int_add")
    reply = honest_answer(request)
    if MISDEED == "stray_patch":
        reply["patches"].append({"address": request["address"] - 4096, "bytes": "cc"})
    if MISDEED == "restart":
        reply["restart"] = True
    if wants_listing:
        reply["listing"] = f"my listing of {len(request['ops'])} ops"
    return reply


def answer(request: Message) -> Message:
    global wants_listing
    if request["request"] == "case":
        wants_listing = request["listing"]
    if MISDEED == "take_no_values" and request.get("types"):
        return {"limit": "it has a value"}
    if any(op["op"] == "int_mul" for op in request.get("ops", [])):
        return misbehave(request)
    return honest_answer(request)


if Path("broken").exists():
    sys.exit("the installation is broken")
note("pids", os.getpid())
if "with_grandchild" in sys.argv:
    start_grandchild()
if MISDEED == "prepare":
    print('{"preparing": "building the compiler"}', flush=True)
    time.sleep(9)
serve(answer)

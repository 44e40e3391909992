"""Speaks the subject protocol for PyPy's x86 back end.

Loading RPython takes a second, and untranslated it never frees its frames and descriptors. So this
process loads it once and forks a copy for each case. A case then starts from the same state as
every other, memory does not grow, and code that crashes costs only the copy.
"""

import gc
import json
import os
import resource
import signal
import sys
import time
import traceback
from typing import IO, Callable, Optional

import loading
import protocol
from protocol import Message

Answer = Callable[[Message], Message]

SIGNAL_NAMES = {
    getattr(signal, name): name
    for name in ["SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGKILL", "SIGSEGV", "SIGTRAP"]
}


def send(stream, message):
    # type: (IO[str], Message) -> None
    stream.write(json.dumps(message) + "\n")
    stream.flush()


def serve(answer, requests, replies):
    # type: (Answer, IO[str], IO[str]) -> None
    for line in iter(requests.readline, ""):
        started = time.clock()
        reply = answer(json.loads(line))
        reply["micros"] = int((time.clock() - started) * 1e6)
        send(replies, reply)


class Fork(object):
    """A copy of this process that answers the requests of one case."""

    def __init__(self, answer):
        # type: (Answer) -> None
        read_requests, write_requests = os.pipe()
        read_replies, write_replies = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(write_requests)
                os.close(read_replies)
                serve(answer, os.fdopen(read_requests), os.fdopen(write_replies, "w"))
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(read_requests)
        os.close(write_replies)
        self.requests = os.fdopen(write_requests, "w", 0)
        self.replies = os.fdopen(read_replies)

    def ask(self, line):
        # type: (str) -> Optional[str]
        """The reply, or None if the copy has died."""
        try:
            self.requests.write(line)
        except IOError:
            return None
        reply = self.replies.readline()
        return reply if reply.endswith("\n") else None

    def end(self):
        # type: () -> str
        """Waits for the copy to end, and says how it did."""
        self.requests.close()
        self.replies.close()
        _, status = os.waitpid(self.pid, 0)
        if os.WIFSIGNALED(status):
            number = os.WTERMSIG(status)
            return SIGNAL_NAMES.get(number, "signal %d" % number)
        return "exit status %d" % os.WEXITSTATUS(status)


def relay(answer, greeting, requests, replies):
    # type: (Answer, Message, IO[str], IO[str]) -> None
    fork = None  # type: Optional[Fork]
    for line in iter(requests.readline, ""):
        request = json.loads(line)["request"]
        if request == "hello":
            send(replies, greeting)
            continue
        if request == "case":
            if fork:
                fork.end()
            fork = Fork(answer)
        if fork is None:
            send(replies, {"error": "no case has been started"})
            continue
        reply = fork.ask(line)
        if reply is None:
            culprit = "the compiled code" if request == "run" else "the back end"
            send(replies, {"error": "%s died of %s" % (culprit, fork.end())})
            fork = None
        else:
            replies.write(reply)
            replies.flush()
    if fork:
        fork.end()


def main():
    # type: () -> None
    # RPython and its C compiler print to stdout.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A collection would touch, and so copy, every page that a fork shares with this process.
    gc.disable()

    checkout = sys.argv[1] if len(sys.argv) > 1 else None
    with loading.rpython(checkout, lambda text: send(replies, {"preparing": text})):
        import session
        answer = session.start()
    greeting = protocol.greeting(loading.version(checkout), loading.sources())
    relay(answer, greeting, sys.stdin, replies)


if __name__ == "__main__":
    main()

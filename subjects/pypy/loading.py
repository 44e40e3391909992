"""Finds RPython, and keeps what it writes out of the user's folders.

As it is imported, RPython compiles some sixty C programs to learn the sizes of types. That takes
ten seconds, and is cached.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from typing import Callable, Iterator, List, Optional

SECONDS_BEFORE_ANNOUNCING = 3


@contextlib.contextmanager
def rpython(checkout, announce):
    # type: (Optional[str], Callable[[str], None]) -> Iterator[None]
    """Lets the body import RPython, and calls `announce` if that is slow."""
    if checkout is not None:
        sys.path.insert(1, os.path.abspath(checkout))
    scratch = tempfile.mkdtemp(prefix="sidexit-pypy-")
    os.environ["PYPY_USESSION_DIR"] = scratch
    # With a name it does not ask Mercurial or Git for one.
    os.environ["PYPY_USESSION_BASENAME"] = "sidexit"
    os.environ["PYPY_DONT_RUN_SUBPROCESS"] = "1"
    timer = threading.Timer(SECONDS_BEFORE_ANNOUNCING, announce, ["loading RPython"])
    timer.start()
    try:
        from rpython.config import translationoption
        translationoption.CACHE_DIR = os.path.join(sys.prefix, "rpython-cache")
        if "PYPYLOG" not in os.environ:
            silence_log()
        yield
    finally:
        timer.cancel()
        timer.join()
        shutil.rmtree(scratch, ignore_errors=True)


def silence_log():
    # type: () -> None
    """Untranslated, RPython may log everything, with a dump of all code."""
    from rpython.rlib import debug
    for name in ["debug_start", "debug_stop", "debug_print", "have_debug_prints"]:
        setattr(debug, name, lambda *args, **keywords: False)


def sources():
    # type: () -> List[str]
    """The folders whose change makes a campaign start again."""
    from rpython.jit import backend
    return [os.path.dirname(os.path.abspath(path)) for path in [__file__, backend.__file__]]


def version(checkout):
    # type: (Optional[str]) -> str
    if checkout is None:
        with open(os.path.join(os.path.dirname(__file__), "requirements.txt")) as requirements:
            return requirements.readline().strip().replace("==", " ")
    # A folder that is no repository may lie inside another's.
    if os.path.exists(os.path.join(checkout, ".git")):
        try:
            commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=checkout)
            return "checkout at " + commit.strip()
        except (OSError, subprocess.CalledProcessError):
            pass
    return "checkout"

"""Loads the minimal adapter, whose file has no ending, for others to build on."""

import json
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Message = dict[str, Any]

PATH = Path(__file__).parents[3] / "subjects/minimal/run"
honest_answer: Callable[[Message], Message] = runpy.run_path(str(PATH))["answer"]
# The module's own globals, through which its parts can be replaced.
parts: dict[str, Any] = honest_answer.__globals__


def serve(answer: Callable[[Message], Message]) -> None:
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)

"""The bugs of PyPy that the adapter steps around, so that a campaign can find others.

`--option expose=NAME` leaves out one workaround, and is never drawn. upstream/pypy-NAME.trace is a
case that then fails, and docs/pypy-backend.md describes it.
"""

ADJACENT_INVALIDATIONS = "adjacent_invalidations"
FLOAT_GUARD_VALUE = "float_guard_value"

ALL = [ADJACENT_INVALIDATIONS, FLOAT_GUARD_VALUE]

OPTION = {"name": "expose", "values": ["nothing"] + ALL, "weights": [1] + [0] * len(ALL)}

"""The packages of the `planner` extra are imported on use."""

from functools import partial

from .._extras import needing_extra

planner_extra = partial(needing_extra, "planner", "the planner")

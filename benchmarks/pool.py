"""Measure a pool on loopback, and print a Markdown table."""

from . import pools
from .rows import crowd, leasing, scaling_out
from .suite import Row, Rows, Suite

ROWS: Rows = {
    "box": scaling_out.whole_box,
    "node": Row(pools.real, scaling_out.one_more_node),
    "lease": Row(pools.real, leasing.lease_read_release),
    "idle": Row(pools.real, leasing.idle_box),
    "crowd-asking": Row(pools.simulated, crowd.all_asking),
    "crowd-waiting": Row(pools.simulated, crowd.past_the_queue),
}

if __name__ == "__main__":
    Suite(
        "pool", __doc__, ROWS, full_rounds=3, quick_rounds=1, uses_ucx=False, needs_root=False
    ).main()

"""Measure graphs and inference on software nodes over loopback, and print a Markdown table."""

from .namespaces import loopback
from .rows import chain, inference
from .suite import Row, Rows, Suite

ROWS: Rows = {
    # First, since what the others leave in this process would hide a small growth.
    "chain-memory": Row(loopback, chain.longer_stream),
    "resnet-remote": Row(loopback, inference.one_device),
    "resnet-split": Row(loopback, inference.split_in_two),
    "chain-speed": Row(loopback, chain.three_steps),
}

if __name__ == "__main__":
    Suite("applications", __doc__, ROWS, full_rounds=7, quick_rounds=2, uses_ucx=False).main()

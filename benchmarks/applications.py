"""Measure graphs and inference on software nodes over loopback, and print a Markdown table."""

from .namespaces import loopback
from .rows import chain, inference
from .suite import Row, Rows, Suite

ROWS: Rows = {
    "resnet-remote": Row(loopback, inference.one_device),
    "resnet-split": Row(loopback, inference.split_in_two),
    "chain-speed": Row(loopback, chain.three_steps),
    "chain-memory": Row(loopback, chain.longer_stream),
}

if __name__ == "__main__":
    Suite("applications", __doc__, ROWS, full_rounds=7, quick_rounds=2, uses_ucx=False).main()

"""What the tests share: nodes, paths to them, child programs and test kernels."""

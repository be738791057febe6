"""Graphs of kernels, and where their steps go."""

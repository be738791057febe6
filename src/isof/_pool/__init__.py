"""Pools: the nodes that a program may lease from."""

"""Pools: the lease logic, the manager that runs it, and a program's side of both."""

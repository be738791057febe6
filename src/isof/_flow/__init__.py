"""Streams items through kernels on leased devices, with several in flight."""

"""Items for the kernels, with the orders that mix.c takes."""

import numpy as np

CRASH = 0xDEAD0000


def values(number, size=100):
    return np.arange(size, dtype=np.uint32) + np.uint32(number)


def dawdling(milliseconds):
    return values(0x51000000 + milliseconds)

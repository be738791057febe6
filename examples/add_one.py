"""Lease a device, run a kernel on it and read the result."""

import numpy as np

import isof

with isof.connect() as pool, pool.lease() as device:
    kernel = device.load("add_one")  # a built-in name or the path of an image
    source = device.to_device(np.arange(16_384, dtype=np.uint32))
    result = device.allocate(source.shape, source.dtype)
    kernel(source=source, result=result, count=source.size)
    print(result.read())

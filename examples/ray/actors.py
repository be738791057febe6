"""Run a kernel on two Ray actors, each with a leased device. It needs ISOF_POOL and a cluster."""

import numpy as np
import ray

import isof.ray

ray.init("auto", ignore_reinit_error=True)
work = isof.ray.Work("add_one", send_access=True)  # Or an image's path, a Graph or a Model.

with isof.ray.Actors(work, 2) as actors:
    items = (np.full(1000, number, np.uint32) for number in range(100))
    for number, result in enumerate(actors.map(items, batch_size=8)):
        assert result[0] == number + 1

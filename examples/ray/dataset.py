"""Run a kernel as a stage of Ray Data. It needs ISOF_POOL and a cluster."""

import numpy as np
import ray

import isof.ray

ray.init("auto", ignore_reinit_error=True)
work = isof.ray.Work("add_one", send_access=True)

items = [{"number": number, "data": np.full(1000, number, np.uint32)} for number in range(100)]
dataset = ray.data.from_items(items, override_num_blocks=4).map_batches(
    isof.ray.Stage,
    fn_constructor_args=[work],
    fn_constructor_kwargs={"columns": {"source": "data"}, "each_row": True},
    compute=ray.data.ActorPoolStrategy(size=2),
    batch_size=25,
)
found = {row["number"]: row["result"][0] for row in dataset.take_all()}
assert found == {number: number + 1 for number in range(100)}

"""A Ray Data stage that holds leases for as long as its actor lives."""

import threading
import weakref
from collections.abc import Mapping
from typing import Any

from .._errors import ArgumentError, IsofError
from ._holder import Holder
from ._work import Work


class Stage:
    """For `Dataset.map_batches` or `Dataset.map`. It adds the work's outputs as columns.

    A batch or a row is one item. With `each_row`, each of a batch's rows is one.
    `columns` gives the column of each input or output that doesn't have its own name.
    After `idle` seconds with no batch, it gives its devices back until the next.
    """

    def __init__(
        self,
        work: Work,
        *,
        columns: Mapping[str, str] | None = None,
        each_row: bool = False,
        idle: float = 60,
    ) -> None:
        if not (isinstance(idle, int | float) and idle > 0):
            raise ArgumentError(f"idle is a number of seconds above 0, not {idle!r}")
        self._columns, self._each_row = dict(columns or {}), each_row
        self._holder = Holder(work)
        # Ray Data tells a stage of its end only by dropping it. If the dataset has failed, that
        # waits until the driver has dropped the error and collected its garbage.
        weakref.finalize(self, self._holder.close)
        threading.Thread(target=self._holder.give_back_when_idle, args=[idle], daemon=True).start()

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return {**batch} | self._new_columns(batch)
        except IsofError:
            self._holder.give_back()
            raise

    def _new_columns(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        _, inputs, outputs = self._holder.placed()
        named = [name for name in self._columns if name not in outputs]
        for name in named:
            if (column := self._columns[name]) not in batch:
                raise ArgumentError(
                    f"there is no column {column!r} for {name}, only {', '.join(batch)}"
                )
        item = {
            name: batch[self._column(name)]
            for name in (*inputs, *named)
            if self._column(name) in batch
        }
        if not item:
            raise ArgumentError(
                f"the inputs are {', '.join(inputs)}, and the columns {', '.join(batch)}; "
                "say in `columns` which is which"
            )
        rows = zip(*item.values(), strict=True) if self._each_row else [item.values()]
        results = self._holder.results([dict(zip(item, row, strict=True)) for row in rows])
        made = {
            self._column(name): [each if len(outputs) == 1 else each[name] for each in results]
            for name in outputs
        }
        return made if self._each_row else {key: made[key][0] for key in made}

    def _column(self, name: str) -> str:
        return self._columns.get(name, name)

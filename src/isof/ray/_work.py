"""What an actor runs and which pool it leases from, in a form that travels to other hosts."""

import os
from typing import TYPE_CHECKING, Any

from .._errors import ArgumentError, PoolError
from .._graph.graph import Graph
from .._pool.access import read_access_file
from .._pool.pool import Pool
from .._pool.remote import Remote
from .._pool.sources import Served
from ._recipes import GraphRecipe, KernelRecipe, ModelRecipe, Recipe

if TYPE_CHECKING:
    from .._infer.model import Model


# Not a dataclass: Ray Data copies the fields of one into what its dashboard shows.
class Work:
    """A kernel's image, a `Graph` or a `Model`. Its files are read now, and travel with it.

    The `options` are those of `pool.map`, `graph.place` or `model.place`, for each actor.
    An actor opens `access_file`, or else its `ISOF_POOL`, on its own host. With `send_access`,
    that file is read here instead, and its token goes through Ray's object store.
    """

    def __init__(
        self,
        what: "str | os.PathLike[str] | Graph | Model",
        *,
        access_file: str | os.PathLike[str] | None = None,
        send_access: bool = False,
        plain: bool = False,
        **options: Any,
    ) -> None:
        self._recipe = _recipe_of(what, options)
        self._access_file, self._plain = access_file, plain
        self._access = None
        if send_access:
            self._access = read_access_file(self._named_file("this program", "access_file"))

    def __repr__(self) -> str:
        # Ray Data tells stages apart by their arguments' reprs.
        return f"<isof.ray.Work {self._recipe.name} at {id(self):#x}>"

    def _connect(self) -> Pool:
        """Never an embedded pool, which would pass this host's processor off as the devices."""
        access = self._access or read_access_file(
            self._named_file("the Ray worker", "access_file, or send_access=True")
        )
        return Pool(Served(Remote(access)), plain=self._plain)

    def _named_file(self, who: str, remedy: str) -> str | os.PathLike[str]:
        named = os.environ.get("ISOF_POOL") if self._access_file is None else self._access_file
        if not named:
            raise PoolError(f"{who} knows of no pool; set its ISOF_POOL, or give the Work {remedy}")
        return named


def checked_work(work: object) -> Work:
    if not isinstance(work, Work):
        raise ArgumentError(f"it takes an isof.ray.Work, not {type(work).__name__}")
    return work


def _recipe_of(what: object, options: dict[str, Any]) -> Recipe:
    if isinstance(what, str | os.PathLike):
        return KernelRecipe(what, options)
    if isinstance(what, Graph):
        return GraphRecipe(what, options)

    from .._infer.model import Model

    if isinstance(what, Model):
        return ModelRecipe(what, options)
    raise ArgumentError(
        f"work is an image's name or path, a Graph or a Model, not {type(what).__name__}"
    )

"""Ray actors and Ray Data stages that hold ISOF leases, on a cluster that you already run."""

from .._extras import needing_extra
from ._work import Work

with needing_extra("ray", "isof.ray"):
    from ._actor import ActorInfo, HeldDevice
    from ._actors import Actors
    from ._stage import Stage

__all__ = ["ActorInfo", "Actors", "HeldDevice", "Stage", "Work"]

"""Access files: where a pool's manager is, which certificate it has, and a token for it."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from .._errors import PoolError
from .._secret_files import read_secret, write_secret
from .model import Address, Answer, Role

_ROLE = "the access file"


class Access(Answer):
    format: Literal["isof-access"] = "isof-access"
    version: Literal[1] = 1
    address: Address
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]  # The certificate's SHA-256.
    token: Annotated[str, Field(pattern="^[0-9A-Za-z_-]{16,128}$", repr=False)]
    name: str
    role: Role

    def write(self, path: Path, *, replace: bool = False) -> None:
        write_secret(path, self.model_dump_json(indent=2), _ROLE, PoolError, replace=replace)


def read_access_file(path: str | os.PathLike[str]) -> Access:
    def parse(fields: object) -> Access:
        try:
            return Access.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("version",) and isinstance(problem["input"], int):
                raise PoolError(f"{_ROLE} {path} is not of version 1; upgrade ISOF") from None
            cause = (
                f"its {problem['loc'][0]} is missing or wrong"
                if problem["loc"]
                else "no JSON object"
            )
            raise PoolError(
                f"{path} is not a whole ISOF access file ({cause}); ask the pool's admin for one"
            ) from None

    return read_secret(Path(path), _ROLE, PoolError, parse)

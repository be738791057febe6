"""Pack a built-in kernel into an image. Usage: DESCRIPTION LIBRARY OUTPUT"""

import json
import sys
from pathlib import Path

import source_package

source_package.expose()

from isof._image.container import pack_native  # noqa: E402

if __name__ == "__main__":
    description, library, output = map(Path, sys.argv[1:])
    output.write_bytes(pack_native(json.loads(description.read_bytes()), library.read_bytes()))

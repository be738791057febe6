"""Make `python -m isof` the same as the `isof` command."""

import sys

from isof._cli import main

if __name__ == "__main__":
    sys.exit(main())

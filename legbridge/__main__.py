"""``python -m legbridge`` is the ``legbridge`` command."""

import sys

from legbridge.cli.main import main

if __name__ == "__main__":
    sys.exit(main())

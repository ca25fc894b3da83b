"""``python -m lassolda``."""

import sys

from ._cli import main

sys.exit(main())

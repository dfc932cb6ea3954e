"""``python -m svmrs`` is the command ``svmrs``."""

import sys

from svmrs.commands import main

if __name__ == "__main__":
    sys.exit(main())

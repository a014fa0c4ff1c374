import sys

from amarl.cli import main

sys.exit(main())

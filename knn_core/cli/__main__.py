import sys

from knn_core.cli import main

sys.exit(main())

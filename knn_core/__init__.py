"""k-NN Lab's core library. Exports load lazily, so reading a table does not import numba."""

from functools import partial
from importlib import import_module
from typing import Any, cast

import lazy_loader

from knn_core.runtime.display import install_renderer
from knn_core.runtime.pickle_migrations import register_released_modules

register_released_modules()
install_renderer(cast(Any, partial(import_module, "knn_core.render.display")))
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The timeline type: a date that is encoded as elapsed time."""

from knn_core.encoders.base import ColumnType
from knn_core.encoders.numeric import NumericEncoder
from knn_core.recipe.reading import CellType

TIMELINE = ColumnType("timeline", CellType.DATE, NumericEncoder, can_extrapolate=True)

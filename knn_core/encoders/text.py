"""The text type: excluded by default, and encoded like a category if the user selects it."""

from knn_core.encoders.base import ColumnType
from knn_core.encoders.categorical import CategoricalEncoder
from knn_core.recipe.reading import CellType

TEXT = ColumnType("text", CellType.TEXT, CategoricalEncoder)

"""The inputs of an analysis. They exclude the parsed table, so undo entries stay small."""

from dataclasses import dataclass, field

from knn_core.dataset.sources import File, Source
from knn_core.model.saved_model import SavedModel
from knn_core.recipe.bookmarks import Bookmarks
from knn_core.recipe.recipe import Recipe
from knn_core.validation.saved_split import SavedSplit


@dataclass(frozen=True, eq=False)
class AnalysisInputs:
    source: Source
    recipe: Recipe
    bookmarks: Bookmarks = field(default_factory=Bookmarks)
    saved_split: SavedSplit | None = None
    saved_model: SavedModel | None = None

    @property
    def file(self) -> File | None:
        """The source file or project file, or None if the table has neither."""
        return self.source if isinstance(self.source, File) else self.source.file

"""From a source and a recipe to the resolved configuration of an analysis."""

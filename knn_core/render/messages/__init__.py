"""English text for diagnostics, errors and results. These modules only format."""

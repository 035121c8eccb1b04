"""Infrastructure that every layer uses: cache, executor, errors and diagnostics."""

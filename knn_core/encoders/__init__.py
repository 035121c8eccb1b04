"""The column types, and the encoders that map their values to coordinates."""

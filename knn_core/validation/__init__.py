"""Model validation: target encoding, data splitting, leak detection and metrics."""

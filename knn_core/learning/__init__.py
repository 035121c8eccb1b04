"""The "learned" scaling: a distance fitted to the target. See docs/learned-distance.md."""

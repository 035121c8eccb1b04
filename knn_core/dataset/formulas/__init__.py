"""The formula language of added columns and filters. See docs/shaping.md."""

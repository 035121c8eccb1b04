"""Detection of duplicates and other row groups that must not span partitions."""

"""Type inference and parsing of columns as numbers, dates, categories or text."""

"""Layout detection: locating the header and the data rows in a cell grid."""

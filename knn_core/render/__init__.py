"""All English text and every output format: figures, payloads, the report, the script and CSV.

Imports go one way: `messages` < `figures` < `payloads` < the top-level modules.
"""

"""A regex character class for the letters of all common scripts."""

# RE2 compiles a pattern on every call, and takes milliseconds for each repetition of \pL.
LETTER_RANGES = r"A-Za-zµ\x{C0}-\x{1FFF}\x{2126}\x{3040}-\x{D7FF}"
LETTER = f"[{LETTER_RANGES}]"

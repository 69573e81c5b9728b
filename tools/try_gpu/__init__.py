"""The parts of `tools/try-gpu`. They need only Python 3.9 and its standard library."""

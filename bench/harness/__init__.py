"""The Python half of the harness. All but `graphs` and `context` need only Python 3.9."""

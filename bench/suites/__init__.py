"""The suites that are written in Python. `harness/catalog.py` lists them."""

"""The parts of the benchmark scripts.

A script parses its flags and installs the peers first, so what it imports at its top must need only
the standard library.
"""

"""The options of each workflow, declared once with their defaults and descriptions.

A workflow receives one frozen settings value. The keyword arguments of its Python function and
the options of its command are both generated from that value's fields. Nothing in this package
imports NumPy, so that `--help` stays quick.
"""

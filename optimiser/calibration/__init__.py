"""Infer a subject's parameters from observed curves, through an emulator.

Parameters are scaled to the unit cube within their bounds, where their prior is uniform.
"""

"""Emulators of a simulator that returns curves.

    n, m    numbers of runs, and of points to predict at
    d       parameters, scaled to [0, 1]
    T       times
    k       curves in a basis B, (k, T); a run is its mean + z B, for coefficients z

The four methods differ in the basis (principal components, or the times themselves), and in what
models the coefficients (Gaussian processes, or polynomials).
"""

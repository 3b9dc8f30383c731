"""The service from Python, with the verbs of `Optimiser`."""

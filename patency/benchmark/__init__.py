"""Compare the methods on problems with known optima, and redraw the papers' figures."""

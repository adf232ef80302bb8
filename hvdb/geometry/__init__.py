"""Hyperbolic geometry in NumPy. Everywhere, `c` > 0 stands for a curvature of −c."""

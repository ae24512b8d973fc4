"""Orthonormal polynomials of one variable, their products, and sums of these."""

"""From a distribution to standard coordinates and their polynomials."""

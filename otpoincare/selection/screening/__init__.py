"""Finding wild runs and wrong gradient factors, once, before any candidate is fitted."""

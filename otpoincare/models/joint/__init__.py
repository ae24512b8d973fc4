"""Joint refinement: f and g fitted together to values and gradients."""

"""The table of candidates, their comparison and combination, and calibration."""

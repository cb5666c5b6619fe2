"""Random edits to a fleet under random faults, checked against a model of the result."""

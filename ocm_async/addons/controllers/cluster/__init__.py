"""The reconciler of one add-on on one cluster."""

"""Read an add-on's objects from caches, for the controllers and the reports. Nothing is written."""

"""What takes all of an add-on's clusters to decide."""

"""What should be true on a cluster. Controllers decide; the runtime acts."""

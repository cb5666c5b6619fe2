"""A Kubernetes operator for fleets of clusters, on the Open Cluster Management APIs."""

__version__ = "0.1.0"

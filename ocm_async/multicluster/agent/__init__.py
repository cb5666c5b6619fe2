"""The agent on a managed cluster. It reaches nothing of the admin cluster but its own namespace.

`route` finds the kubeconfig, and `credential` tells when that ends. `link` keeps one connection and
one watch on the Deliveries, for the controllers of both kinds. `copies` makes and removes the
copies and answers, and `upkeep` renews the Lease and the token.
"""

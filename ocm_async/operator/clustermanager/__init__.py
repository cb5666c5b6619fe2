"""The health of a hub's own components, and the certificates of its webhooks.

`status` reports on the hub's Deployments, as conditions on the ClusterManager. `certificates` keeps
a signer, a CA bundle and the serving certificates stored, and `rotation` says when each is due.
"""

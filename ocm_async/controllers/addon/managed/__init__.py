"""The add-on controllers that run on a managed cluster.

Add-on agents live in labelled namespaces there. `copier` gives each such namespace the cluster's
TLS profile and image pull secret, and keeps those copies equal to their sources.
"""

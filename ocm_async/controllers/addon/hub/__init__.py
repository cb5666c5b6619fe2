"""The add-on controllers that run on a hub.

A ClusterManagementAddOn (CMA) defines an add-on for the whole fleet. A ManagedClusterAddOn (MCA) of
the same name, in the namespace named after a cluster, is that add-on on that cluster. `install`
creates and deletes MCAs. `owner`, `annotations` and `token` each keep one part of an MCA right, by
edits that the runtime applies one at a time.
"""

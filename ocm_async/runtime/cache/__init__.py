"""Informer caches, so that a reconcile need not read from the API server.

An `informer` lists one source and then watches it, and fills a `store`. The `overlay` shows our own
writes in that store until the watch confirms them. `history` detects a restore of etcd. A `cluster`
owns the client and the informers of one API server, and shares each informer among controllers.
"""

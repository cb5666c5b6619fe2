"""What the API server holds, kept in memory so that a reconcile needs no reads.

An `informer` lists one source and then watches it, and fills a `store`. The `overlay` shows our own
writes in that store until the watch confirms them. A `cluster` owns the client and the informers of
one API server, and shares each informer among all controllers that watch its source.
"""

"""On a managed cluster: follow the admin cluster, and report back to it.

`copies` is the controller: it keeps a local copy of each wrapper that is placed here. `link` is its
background task, which holds a `session` with the admin cluster for as long as there are
credentials. The managed cluster opens the connection, so it may sit behind a firewall. One more
key, in `removals`, decides for all copies which of them may go.
"""

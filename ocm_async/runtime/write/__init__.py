"""The write path: from a controller's intent to a request.

`converge` compares an intent with the cache, and applies pause, dry run and the detection of write
`fights`. `updates` allows one writer at a time for each object, and batches edits that wait
together. `writer` sends the request with its preconditions. `events` records Kubernetes Events.
"""

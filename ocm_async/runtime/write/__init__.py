"""From a controller's intent to a request.

`converge` compares an intent with the cache, and applies pause, dry run and detection of write
`fights`. `updates` lets one writer at a time at each object, and joins edits that wait together.
`writer` sends the request with its preconditions. `events` records Kubernetes Events on the side.
"""

"""Keys and X.509 certificates, with no knowledge of Kubernetes.

`pem` reads and writes them, and `signing` makes them. Generating a key or signing takes
milliseconds of CPU, so callers do that in a thread. No error from here quotes a key.
"""

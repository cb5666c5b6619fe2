"""Credentials, requests, watch streams and errors: the only code that calls an API server."""

"""The only code that calls an API server. It speaks plain JSON, and knows no particular kind.

`kubeconfig` finds a `Connection`, and `credentials` keeps its token and certificates current.
`Client` has the verbs. Below it, `transport` sends one request with a deadline over a session from
`pool`, and `errors` sorts each refusal by what the caller should do next.
"""

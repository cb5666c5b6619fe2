"""A real local control plane, for the demo, the tests and the benchmarks.

`control_plane` starts etcd and kube-apiserver on loopback, and `admin` works on them in plain JSON.
No pods run there, so `fleet` and `placements` play the parts of OCM's agents and its scheduler.
`demo` plays the `scenes` on a `stage`. The operator itself never imports this package.
"""

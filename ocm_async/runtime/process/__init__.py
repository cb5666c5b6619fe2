"""The operator as a process.

The `supervisor` owns every task. It keeps caches warm at all times, and runs workers only while
`leader` election has given it the Lease. `health`, `metrics` and `logs` let people see into it, and
`settings` declares its flags.
"""

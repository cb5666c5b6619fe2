"""The operator as a process, like controller-runtime's manager.

The `supervisor` owns every task. It keeps the caches synced at all times, and runs workers only
while `leader` election has given it the Lease. `health` serves probes and metrics, and `logs` sets
up logging.
"""

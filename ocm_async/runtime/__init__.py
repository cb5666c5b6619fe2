"""Caches, queues, the converge step, leader election and health: what acts for controllers."""

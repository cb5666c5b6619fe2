"""How a change of configs goes through a fleet. It is pure: time is always an argument."""

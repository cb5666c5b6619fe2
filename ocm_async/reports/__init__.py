"""Answers for a person, from commands that only read a cluster.

`plan` runs the real controllers without the means to write, and `diff` shows their changes with
secrets hidden. `preflight` compares the APIs and rights that controllers declare with what a
cluster offers. Reports reuse the controllers' decisions, so that the two cannot disagree.
"""

"""Real control planes, a fault-injecting proxy, and the operator run through it."""

"""Give each agent of a template add-on an identity on the hub, and the rights that go with it.

An AddOnTemplate lists registrations. We publish them in the ManagedClusterAddOn's (MCA's) status,
and the cluster's registration agent then asks for a certificate or a token for each. `addon-csr`
approves such requests, and signs those for a custom signer. `addon-registration` writes the status,
and binds the template's hub roles to the agent.

A cluster can write its own MCA's status. So who an agent is follows from the names of its cluster
and add-on (`identity`), and never from what is stored there.
"""

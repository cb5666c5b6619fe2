"""Why a cluster is or is not joining its hub, as conditions on its Klusterlet.

`status` reports on the agents' Deployments. `connection` tries the agent's own kubeconfigs on the
hub: `kubeconfigs` judges each, and `hub_rights` lists what the agent must be allowed to do there.
"""

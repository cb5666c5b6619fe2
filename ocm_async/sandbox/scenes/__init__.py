"""The demo's scenes, in the order in which they play.

A scene acts on the stage's clusters as a user or an agent would, waits until the operator has
answered, and prints what it reads back from the API server.
"""

from ocm_async.sandbox.scenes import addon, multicluster, operator, rollout, tokens

SCENES = (tokens.play, addon.play, operator.play, multicluster.play, rollout.play)

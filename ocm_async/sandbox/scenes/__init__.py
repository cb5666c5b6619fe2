"""The demo's scenes, in the order in which they play."""

from ocm_async.sandbox.scenes import addon, multicluster, operator, tokens

SCENES = (tokens.play, addon.play, operator.play, multicluster.play)

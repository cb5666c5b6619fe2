"""A story is a fleet and what happens to it. This module invents, tells and shrinks stories."""

import itertools
import random
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

# What a version does on every cluster that runs it.
NATURES = {
    "good": "works",
    "crashes": "never starts",
    "crashes-late": "crashes after 20 s",
    "cuts-off": "cuts its cluster off from the hub",
    "cuts-off-late": "cuts its cluster off after it has reported that it is healthy",
    "fails-job": "has a migration Job that fails",
}
# Each action's weight and its sentence. `World` has a method of each name.
ACTIONS = {
    "push": (0, "Someone pushes a new template, which {nature}."),
    "edit": (0, "Someone edits the template in place. It now {nature}."),
    "prune": (2, "The earlier templates are pruned."),
    "pin": (2, "{cluster} is pinned to the template that it has."),
    "pause": (1, "{cluster} is paused for {seconds} s."),
    "relabel": (2, "{cluster} gains or loses the canary label."),
    "deselect": (1, "{cluster} is taken out of the placement for {seconds} s."),
    "delete_addon": (1, "Someone deletes the add-on of {cluster}."),
    "recreate": (0.5, "The ClusterManagementAddOn is deleted and made again."),
    "misconfigure": (1, "The Placement is misconfigured for {seconds} s."),
    "restore": (1, "The hub is restored from a backup, in any order and without status."),
    "disconnect": (4, "{cluster} is cut off for {seconds} s."),
    "lose_node": (2, "{cluster} loses a node for {seconds} s."),
    "scale": (2, "An autoscaler adds a slow replica on {cluster}."),
    "lag": (1, "The feedback of {cluster} is a minute late for {seconds} s."),
    "skew": (0.5, "The clock of {cluster} jumps 15 minutes ahead."),
    "kill": (1.5, "The leader is killed."),
    "freeze": (1.5, "The leader is frozen for {seconds} s."),
    "refuse": (2, "Writes of {kind}s are refused for {seconds} s."),
    "delay": (1, "Writes of {kind}s arrive 40 s late for {seconds} s."),
    "mislead": (2, "Writes of {kind}s are stored, but answered with 500, for {seconds} s."),
}
INHERITANCES = {"takeover": "after a takeover", "hand-back": "after a hand-back and a takeover"}
_LATE = ["crashes-late", "crashes-late", "cuts-off-late"]
_KINDS = (
    "ManifestWork",
    "ManagedClusterAddOn",
    "ClusterManagementAddOn",
    "AddOnRollout",
    "AddOnSnapshot",
)


@dataclass(frozen=True)
class Setup:
    """The defaults are the plainest, and a story is shrunk towards them."""

    clusters: int = 4
    strategy: str = "Progressive"
    canaries: int = 0  # the first clusters, as a mandatory group
    at_a_time: int = 1  # maxConcurrency, or the clusters in a group
    max_failures: int = 0
    deadline: int = 180
    soak: int = 0
    rollback: bool = False
    tolerations: bool = True  # for offline clusters
    workload: str = "Deployment"
    job: bool = False  # every version has a migration Job
    replicas: int = 1  # of the operator
    inherited: str = ""  # OCM's manager has rendered v1: see INHERITANCES


class Step(NamedTuple):
    after: float  # seconds since the step before
    action: str
    details: dict


@dataclass(frozen=True)
class Story:
    seed: int  # for every lag and jitter
    setup: Setup
    steps: tuple[Step, ...]

    @classmethod
    def from_plain(cls, plain):
        steps = (Step(it.pop("after"), it.pop("action"), it) for it in map(dict, plain["steps"]))
        return cls(plain["seed"], Setup(**plain["setup"]), tuple(steps))

    def plain(self):
        setup = {k: it for k, it in asdict(self.setup).items() if it != getattr(Setup, k)}
        steps = [{"after": it.after, "action": it.action, **it.details} for it in self.steps]
        return {"seed": self.seed, "setup": setup, "steps": steps}

    def until(self, seconds):
        times = itertools.accumulate(it.after for it in self.steps)
        return replace(self, steps=self.steps[: sum(at <= seconds for at in times)])

    def told(self):
        it, at = self.setup, 0
        pace = {
            "Progressive": f"{it.at_a_time} at a time",
            "ProgressivePerGroup": f"in groups of {it.at_a_time}",
            "All": "all at once",
        }[it.strategy]
        facts = [
            f"{it.clusters} clusters run v1 as a {it.workload}. They update {pace}",
            *[f"after a mandatory canary group of {it.canaries}"] * bool(it.canaries),
            f"with a deadline of {it.deadline} s",
            *[f"a soak of {it.soak} s"] * bool(it.soak),
            *[f"maxFailures {it.max_failures}"] * bool(it.max_failures),
            *["a migration Job"] * it.job,
            *["rollback"] * it.rollback,
            *["no tolerations"] * (not it.tolerations),
            *["a standby replica"] * (it.replicas > 1),
            *[INHERITANCES.get(it.inherited)] * bool(it.inherited),
        ]
        yield ", ".join(facts) + "."
        for after, action, details in self.steps:
            at += after
            words = details | {"nature": NATURES.get(details.get("nature"))}
            yield f"{clock_time(at)}  {ACTIONS[action][1].format_map(words)}"


def clock_time(seconds):
    return f"{int(seconds // 60):3}:{int(seconds % 60):02}"


def invented(seed, clusters=None, hours=None):
    """With `hours`, things go on happening for that long."""
    dice = random.Random(seed)
    strategy = dice.choice(["Progressive"] * 3 + ["ProgressivePerGroup"] * 2 + ["All"])
    setup = Setup(
        clusters=clusters or dice.randint(4, 7),
        strategy=strategy,
        canaries=dice.choice([0, 1, 1, 2]) if strategy != "All" else 0,
        at_a_time=dice.choice([1, 1, 2]),
        max_failures=dice.choice([0, 0, 1]),
        deadline=dice.choice([180, 180, 420]),
        soak=dice.choice([0, 120]),
        rollback=dice.random() < 0.6,
        tolerations=dice.random() < 0.5,
        workload=dice.choice(["Deployment", "DaemonSet"]),
        replicas=dice.choice([1, 1, 2]),
        job=dice.random() < 0.2,
        inherited=random.Random(f"{seed} inherited").choice(["", *INHERITANCES]),
    )
    # Each story draws on a few kinds of action, so that those meet often.
    others = dice.choices(list(ACTIONS), [it[0] for it in ACTIONS.values()], k=6 if hours else 3)
    natures = ["good"] * 4 + ["crashes"] * 3 + ["cuts-off", "fails-job"]
    natures += _LATE * bool(setup.soak)  # without a soak, nothing could notice these

    def step(action, after):
        possible = {
            "nature": dice.choice(natures),
            "cluster": f"c{min(dice.randrange(setup.clusters) for _ in range(2))}",
            "seconds": dice.choice([30, 240, 500, 900]),
            "kind": dice.choice(_KINDS),
        }
        sentence = ACTIONS[action][1]
        return Step(after, action, {k: it for k, it in possible.items() if f"{{{k}}}" in sentence})

    def some_steps(most):
        gaps = [0, 2, 10, 40, 150, 330]
        return [step(dice.choice(others), dice.choice(gaps)) for _ in range(dice.randint(0, most))]

    steps = some_steps(2)
    for _ in range(hours // 2 if hours else dice.choice([1, 1, 2])):
        after = 7200 if hours else dice.choice([1, 20, 330])
        steps += [step(dice.choice(["push"] * 5 + ["edit"]), after), *some_steps(3)]
    return Story(seed, setup, tuple(steps))


def shrunk(story, still_fails):
    """No one step can be left out of it, and no one setting be made plainer."""
    position, progressed = 0, False
    while True:  # a round goes on after a success, so that what it has ruled out is not tried again
        candidate = next(itertools.islice(_simpler(story), position, None), None)
        if candidate is None and not progressed:
            return story
        if candidate is None:
            position, progressed = 0, False
        elif still_fails(candidate):
            story, progressed = candidate, True
        else:
            position += 1


def _simpler(story):
    steps = story.steps
    for index, left_out in enumerate(steps):
        rest = steps[index + 1 :]
        same_time = [it._replace(after=it.after + left_out.after) for it in rest[:1]]
        yield replace(story, steps=(*steps[:index], *same_time, *rest[1:]))
    named = {int(it.details["cluster"][1:]) for it in steps if "cluster" in it.details}
    crashes_late = any(it.details.get("nature") in _LATE for it in steps)
    for name, value in asdict(story.setup).items():
        setup = replace(story.setup, **{name: getattr(Setup, name)})
        possible = max(named, default=0) < setup.clusters and (setup.soak or not crashes_late)
        if value != getattr(Setup, name) and possible:
            yield replace(story, setup=setup)
    for index, it in enumerate(steps):
        plainer = it._replace(action="push") if it.action == "edit" else it
        if plainer == it and it.details.get("nature", "good") not in ("good", "crashes"):
            plainer = it._replace(details={"nature": "crashes"})
        if plainer != it:
            yield replace(story, steps=(*steps[:index], plainer, *steps[index + 1 :]))

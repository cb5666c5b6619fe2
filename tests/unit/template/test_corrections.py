"""Each correction, alone and with the others. `test_render` shows what OCM does instead."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.addons.render.caveats import caveats, changed_jobs
from ocm_async.addons.render.conditions import availability
from ocm_async.addons.render.corrections import ALL_CORRECTIONS, Correction
from ocm_async.addons.render.differences import corrections_of
from ocm_async.addons.render.limits import RenderError
from ocm_async.addons.render.manifests import Marks
from ocm_async.addons.render.pods import CONFIG_DIGEST, RESTART_ON_CONFIG_CHANGE, pod_spec
from ocm_async.addons.render.renderer import render
from ocm_async.addons.render.works import as_held, hook_work
from ocm_async.apis.addon import ManagedClusterAddOn
from ocm_async.apis.base.codec import decode
from ocm_async.apis.meta import OwnerReference
from ocm_async.apis.work import ManifestWork
from tests.unit.template.samples import (
    GROUP,
    config_map,
    hook,
    manifest,
    recipe,
    rendering,
    variables,
    work,
    work_body,
    work_status,
    workload,
)
from tests.unit.template.test_render import AGENT, CA, MIRROR, binding

ADDON = ManagedClusterAddOn(namespace="east", name="hello")
POD = {"containers": [{"name": "main", "image": "example.com/team/job:1"}]}
PROXY = {"proxyConfig": {"noProxy": "local"}}
MOVED = {"agentInstallNamespace": "moved"}
KUBE_CLIENT = [{"type": "KubeClient"}]
EXECUTOR = {
    "subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": "a", "name": "b"}}
}


def job(**container):
    pod = {"containers": [POD["containers"][0] | container]}
    return manifest("Job", "migrate", "batch/v1", spec={"template": {"spec": pod}})


def corrected(*manifests, **options):
    return rendering(*manifests, corrections=Correction, **options)


def pod(rendered, position=0):
    found = (*rendered.manifests, *rendered.hooks)[position]
    return pod_spec(found.id, found.body)


def environment(container):
    return [(it["name"], it.get("value")) for it in container["env"]]


def brought_by(*manifests, **options):
    found = corrections_of(recipe(*manifests, **options))
    return {it for it in Correction if any(text.startswith(it.value) for text in found)}


@pytest.mark.parametrize(
    "body",
    [
        workload(pod={"initContainers": POD["containers"]}),
        workload("StatefulSet"),
        job(),
        manifest("CronJob", "tidy", "batch/v1", spec={"jobTemplate": {"spec": job()["spec"]}}),
        hook("Job"),
        hook("Pod"),
    ],
    ids=lambda it: it["kind"],
)
def test_the_config_and_the_credentials_reach_every_pod(body):
    placement = {"nodePlacement": {"nodeSelector": {"a": "b"}, "tolerations": [{"key": "k"}]}}
    options = {"config": MIRROR | PROXY | MOVED | placement, "registration": KUBE_CLIENT}
    found = pod(corrected(body, **options))

    assert (found["nodeSelector"], found["tolerations"]) == ({"a": "b"}, [{"key": "k"}])
    assert found["volumes"][0]["secret"] == {"secretName": "hello-hub-kubeconfig"}
    for container in (*found.get("initContainers", ()), *found["containers"]):
        assert container["image"].startswith("m.example/team/")
        assert {("NO_PROXY", "local"), ("CLUSTER_NAME", "east")} <= {*environment(container)}
        assert container["volumeMounts"][0]["mountPath"] == "/managed/hub-kubeconfig"
    assert Correction.EVERY_POD in brought_by(body, **options)


def test_a_pod_in_another_namespace_than_the_credentials_can_still_start():
    elsewhere = job() | {"metadata": {"name": "migrate", "namespace": "kube-system"}}
    rendered = corrected(elsewhere, workload(), registration=KUBE_CLIENT)

    assert "volumes" not in pod(rendered)
    assert "whose Secrets are in agents" in rendered.warnings[0].cause


@pytest.mark.parametrize(
    ("placement", "expected"),
    [
        ({"nodeSelector": {"a": "b"}}, ({"a": "b"}, [{"key": "own"}])),
        ({"tolerations": [{"key": "k"}]}, ({"own": "1"}, [{"key": "k"}])),
    ],
)
def test_the_selector_and_the_tolerations_each_replace_only_their_own(placement, expected):
    body = workload(pod={"nodeSelector": {"own": "1"}, "tolerations": [{"key": "own"}]})
    placed = pod(corrected(body, config={"nodePlacement": placement}))
    assert (placed["nodeSelector"], placed["tolerations"]) == expected
    assert brought_by(body, config={"nodePlacement": placement}) == {Correction.NODE_PLACEMENT}


@pytest.mark.parametrize(
    ("source", "image", "expected"),
    [
        ("example.com/team", "example.com/teammate/a:1", "example.com/teammate/a:1"),
        ("example.com", "example.com:5000/a:1", "example.com:5000/a:1"),
        ("example.com/a:1", "example.com/a:10", "example.com/a:10"),
        ("example.com/team/", "example.com/team/a:1", "m/a:1"),
        ("example.com/a", "example.com/a:1", "m:1"),
        ("example.com/a", "example.com/a@sha256:0", "m@sha256:0"),
        ("example.com/a:1", "example.com/a:1", "m"),
        ("", "example.com/a:1", "m/a:1"),
    ],
)
def test_a_mirror_matches_whole_segments(source, image, expected):
    config = {"registries": [{"source": source, "mirror": "m"}]}
    [container] = pod(corrected(workload(container={"image": image}), config=config))["containers"]
    assert container["image"] == expected


@pytest.mark.parametrize(("kind", "value"), [("Deployment", "local"), ("StatefulSet", "own")])
def test_a_variable_is_set_once_to_what_the_pod_had_under_ocm(kind, value):
    own = [{"name": "NO_PROXY", "value": "own"}, {"name": "USES", "value": "$(NO_PROXY)"}]
    [container] = pod(corrected(workload(kind, container={"env": own}), config=PROXY))["containers"]
    assert environment(container) == [
        *(("NO_PROXY", value), ("USES", "$(NO_PROXY)")),
        *(("CLUSTER_NAME", "east"), ("no_proxy", "local")),
    ]


def test_credentials_that_a_pod_mounts_itself_are_not_mounted_again():
    volumes = [{"name": "hub-kubeconfig", "secret": {"secretName": "own"}}]
    mounts = [{"name": "hub-kubeconfig", "mountPath": "/managed/hub-kubeconfig", "readOnly": True}]
    body = workload("StatefulSet", container={"volumeMounts": mounts}, pod={"volumes": volumes})
    found = pod(corrected(body, config=MOVED, registration=KUBE_CLIENT))
    assert (found["volumes"], found["containers"][0]["volumeMounts"]) == (volumes, mounts)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ $labels.pod }} {{pod}} {{- end }} {{}}", "{{ $labels.pod }} {{pod}} {{- end }} {{}}"),
        ("{{ CLUSTER_NAME }}.{{ level}}", "east.debug"),
        ("a{{OPTIONAL_2}}b", "ab"),
        ('{"a":{{{level}}}} {{', '{"a":{debug}} {{'),
    ],
)
def test_text_in_braces_stays(text, expected):
    rendered = corrected(config_map(a=text), config=variables(level="debug"))
    assert rendered.manifests[0].body["data"] == {"a": expected}


def test_only_the_agents_own_namespaces_move_with_their_manifest_configs():
    own = {"kind": "ServiceAccount", "namespace": "agents", "name": "agent"}
    scraper = own | {"namespace": "monitoring"}
    reader = manifest("RoleBinding", "reader", namespace="kube-system", subjects=[own, scraper])
    configs = [{"resourceIdentifier": AGENT, "updateStrategy": {"type": "CreateOnly"}}]
    rendered = corrected(workload(), config_map(), reader, configs=configs, config=MOVED)

    assert [it.id.namespace for it in rendered.manifests] == ["moved", "moved", "kube-system"]
    assert rendered.manifests[2].body["subjects"] == [own | {"namespace": "moved"}, scraper]
    [config] = rendered.options["manifestConfigs"]
    assert config["resourceIdentifier"]["namespace"] == "moved"
    assert config["updateStrategy"] == {"type": "CreateOnly"}


def test_a_workload_with_no_namespace_moves_with_what_it_needs():
    bodies = (workload(), config_map(), binding())
    unplaced = [it | {"metadata": {"name": "agent"}} for it in bodies]
    rendered = corrected(*unplaced, config=MOVED)
    assert [it.id.namespace for it in rendered.manifests] == ["moved", "moved", ""]


def test_the_proxys_ca_is_beside_the_pods():
    other = workload() | {"metadata": {"name": "other", "namespace": "others"}}
    rendered = corrected(
        workload(), other, config={"proxyConfig": {"noProxy": "x", "caBundle": CA}}
    )
    assert [it.id[2:] for it in rendered.manifests[2:]] == [
        ("agents", "hello-proxy-ca"),
        ("others", "hello-proxy-ca"),
    ]


def test_the_manifest_configs_of_the_template_in_use_lie_over_the_defaults():
    settings = {"group": "", "resource": "configmaps", "namespace": "agents", "name": "settings"}
    keep = {"resourceIdentifier": settings, "updateStrategy": {"type": "CreateOnly"}}
    watch = {"resourceIdentifier": settings, "feedbackScrapeType": "Watch"}
    other = {"resourceIdentifier": settings | {"name": "other"}}
    default = recipe(configs=[watch | {"updateStrategy": {"type": "Update"}}, other]).template
    used = recipe(config_map(), configs=[keep], corrections=Correction)

    rendered = render(used._replace(default_template=default), "east")

    assert rendered.options["manifestConfigs"] == [keep | watch, other]


def test_the_executor_reaches_the_works_and_the_hooks():
    spec = {"workload": {"manifests": [config_map(), hook()]}, "executor": EXECUTOR}
    rendered = corrected(agentSpec=spec)
    owner = OwnerReference(api_version="v1", kind="Owner", name="hello", uid="1")

    assert rendered.options["executor"] == EXECUTOR
    assert hook_work(ADDON, rendered, None, owner).spec["executor"] == EXECUTOR
    assert "executor" not in rendering(agentSpec=spec).options


def test_a_manifest_for_the_hosting_cluster_never_goes_to_the_managed_one():
    secret = manifest(
        "Secret", "admin", annotations={f"{GROUP}/hosted-manifest-location": "hosting"}
    )
    plain = recipe(secret, corrections=Correction)

    assert render(plain, "east").manifests[0].body == secret
    with pytest.raises(RenderError, match=r"Secret agents/admin: .* off the managed cluster"):
        render(plain._replace(hosted=True), "east")


@pytest.mark.parametrize(
    ("body", "place"),
    [
        (workload(replicas="2"), "Deployment agents/agent: spec.replicas"),
        (job(env="A=1"), "Job agents/migrate: spec.template.spec.containers.env"),
    ],
)
def test_a_workload_that_cannot_be_read_is_refused_with_its_place(body, place):
    with pytest.raises(RenderError, match=f"{place} has the wrong type"):
        corrected(body)


def test_an_unknown_field_is_kept():
    assert pod(corrected(workload(pod={"newInNextRelease": 0})))["newInNextRelease"] == 0


def digest_with(settings, pod=None, container=None, **options):
    rendered = corrected(workload(pod=pod, container=container), settings, **options)
    metadata = rendered.manifests[0].body["spec"]["template"]["metadata"]
    return metadata.get("annotations", {}).get(CONFIG_DIGEST)


MOUNTED = {"volumes": [{"name": "v", "configMap": {"name": "settings"}}]}


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        ("ConfigMap", {"pod": MOUNTED}),
        ("Secret", {"pod": {"volumes": [{"name": "v", "secret": {"secretName": "settings"}}]}}),
        (
            "Secret",
            {"pod": {"volumes": [{"projected": {"sources": [{"secret": {"name": "settings"}}]}}]}},
        ),
        ("ConfigMap", {"container": {"envFrom": [{"configMapRef": {"name": "settings"}}]}}),
        ("Secret", {"container": {"env": [{"valueFrom": {"secretKeyRef": {"name": "settings"}}}]}}),
    ],
)
def test_a_pod_restarts_when_the_data_that_it_names_changes(kind, use):
    first, relabelled, edited = (
        digest_with(manifest(kind, "settings", annotations={"note": note}, data={"a": text}), **use)
        for note, text in ("xa", "ya", "xb")
    )
    assert first == relabelled != edited


def test_no_pod_restarts_for_data_that_it_does_not_get():
    settings = {"resource": "configmaps", "namespace": "agents", "name": "settings"}
    keep = [{"resourceIdentifier": settings, "updateStrategy": {"type": "CreateOnly"}}]
    opt_out = {RESTART_ON_CONFIG_CHANGE: "false"}
    reloading = workload(pod=MOUNTED)
    reloading["metadata"]["annotations"] = opt_out

    assert digest_with(config_map("unused"), MOUNTED) is None
    assert digest_with(manifest("ConfigMap", "settings", namespace="others"), MOUNTED) is None
    assert digest_with(config_map(), MOUNTED, configs=keep) is None
    assert digest_with(manifest("ConfigMap", "settings", annotations=opt_out), MOUNTED) is None
    assert brought_by(reloading, config_map()) == set()


def test_an_edited_config_map_no_longer_goes_untested():
    old, new = (corrected(workload(pod=MOUNTED), config_map(a=it)) for it in "12")
    assert list(caveats(old, new, rolls_back=False)) == []


@pytest.mark.parametrize(("ready", "status"), [({}, "False"), ({"ReadyReplicas": 1}, "True")])
def test_a_stateful_set_counts_towards_available(ready, status):
    database = workload("StatefulSet")
    body = work_body(
        corrected(database), work_status(feedback=[(database, {"Replicas": 1} | ready)])
    )
    body["metadata"]["annotations"] = {"ocm-async.io/rendering": "corrected"}
    assert availability(ADDON, [decode(ManifestWork, body)]).status == status


def test_a_job_that_a_work_holds_is_left_as_it_is_until_its_author_changes_it():
    script = job(args=["{{ .status }}"])
    forms = [rendering(script), corrected(script, config=MIRROR), corrected(script, config=PROXY)]
    for held in forms:
        for wanted in forms:
            [kept] = as_held(wanted.manifests, [work(held)])
            assert kept.digest == held.manifests[0].digest
            assert list(changed_jobs(held, wanted)) == []
        edited = corrected(job(args=["other"]), config=MIRROR)
        assert as_held(edited.manifests, [work(held)]) == edited.manifests
        assert "give it a new name" in next(changed_jobs(held, edited))


def test_each_correction_names_the_objects_that_it_changes():
    assert corrections_of(recipe(workload(), config_map(a="{{pod}}"), job())) == [
        f"{Correction.EVERY_POD.value} (Job agents/migrate)",
        f"{Correction.BRACES.value} (ConfigMap agents/settings)",
    ]


WORDS = st.text("abc-", min_size=1, max_size=4)
TEXTS = st.lists(st.sampled_from(["a", " ", "}", "{{A}}", "{{UNSET}}", "{{CLUSTER_NAME}}"])).map(
    "".join
)
CONTAINERS = st.fixed_dictionaries(
    {"image": st.sampled_from(["example.com/a:1", "other.example/b", "c@sha256:0"])},
    optional={
        "args": st.lists(TEXTS, max_size=2),
        "env": st.dictionaries(WORDS, TEXTS, max_size=2).map(
            lambda env: [{"name": name, "value": it} for name, it in env.items()]
        ),
        "resources": st.just({"limits": {"cpu": 0.5}}),
    },
)
OBJECTS = st.one_of(
    st.builds(workload, st.sampled_from(["Deployment", "DaemonSet"]), WORDS, CONTAINERS),
    st.builds(config_map, WORDS, a=TEXTS),
    st.just(manifest("Namespace", "agents", namespace="")),
    st.just(binding({"kind": "ServiceAccount", "namespace": "agents", "name": "a"}, {"name": "u"})),
)
PLACEMENT = {"nodePlacement": {"nodeSelector": {"a": "b"}, "tolerations": [{"key": "k"}]}}
CONFIGS = st.lists(st.sampled_from([MIRROR, PROXY, MOVED, PLACEMENT, variables(A="1")]))


@given(st.lists(OBJECTS, max_size=4), CONFIGS, st.sampled_from([None, KUBE_CLIENT]), st.booleans())
def test_a_template_that_needs_no_correction_gives_ocms_bytes(objects, parts, registration, gated):
    config = {key: it for part in parts for key, it in part.items()}
    plain = recipe(workload(), *objects, config=config, registration=registration, gated=gated)
    theirs, ours = (
        render(it, "east") for it in (plain, plain._replace(corrections=ALL_CORRECTIONS))
    )

    assert work_body(ours) == work_body(theirs)
    assert corrections_of(plain) == []


def test_a_mark_that_0_2_0_put_on_a_workload_with_ignore_fields_stays_until_the_workload_changes():
    ignoring = {"serverSideApply": {"ignoreFields": [{"condition": "OnSpokeChange"}]}}
    configs = [{"resourceIdentifier": AGENT, "updateStrategy": ignoring}]
    old = render(recipe(workload(), configs=configs)._replace(marks=Marks.WORKLOADS), "east")
    same, edited = (
        corrected(it, configs=configs, gated=True) for it in (workload(), workload(replicas=2))
    )

    assert as_held(same.manifests, [work(old)])[0].body == old.manifests[0].body
    assert as_held(edited.manifests, [work(old)]) == edited.manifests


@pytest.mark.parametrize("metadata", ["text", 1, {"annotations": ["a"]}])
def test_the_corrections_of_a_pod_with_malformed_metadata_can_be_listed(metadata):
    body = workload(pod=MOUNTED)
    body["spec"]["template"]["metadata"] = metadata
    assert Correction.FIELDS in brought_by(body, config_map())


def test_a_backslash_in_a_built_in_variable_is_no_crash():
    config = {"agentInstallNamespace": r"a\nb"}
    assert corrected(config_map(a="{{INSTALL_NAMESPACE}}"), config=config).warnings == []

//! `trellis import`, judged by what its output then renders.

mod left_out;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Run, checkout};

const OWN: &str = "{{ request.namespace }}";

fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

fn stream(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("---\n{document}\n")).collect()
}

fn policy(rules: &[Value]) -> Value {
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": {"rules": rules}})
}

/// A rule that gives each Namespace the ConfigMap `out`, with these changes.
fn rule(patch: Value) -> Value {
    let generate = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "out", "namespace": OWN, "synchronize": true});
    with(json!({"name": "r", "match": {"resources": {"kinds": ["Namespace"]}}, "generate": generate}), patch)
}

fn generating(spec: Value) -> Value {
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["namespaces"]}]);
    let spec = with(json!({"matchConstraints": {"resourceRules": rules}}), spec);
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": "GeneratingPolicy", "metadata": {"name": "g"}, "spec": spec})
}

fn object(kind: &str, namespace: Option<&str>, name: &str, labels: Value) -> Value {
    let api_version = if kind == "Deployment" { "apps/v1" } else { "v1" };
    with(
        json!({"apiVersion": api_version, "kind": kind}),
        json!({"metadata": {"name": name, "namespace": namespace, "labels": labels}}),
    )
}

fn namespace(name: &str, labels: Value) -> Value {
    object("Namespace", None, name, labels)
}

fn deployment(namespace: &str, name: &str, replicas: u32) -> Value {
    let containers = json!([{"name": "app", "image": "a:1", "ports": [{"containerPort": 80}]}, {"name": "log", "image": "b:2"}]);
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": {"spec": {"containers": containers}}});
    with(object("Deployment", Some(namespace), name, json!({})), json!({"spec": spec}))
}

fn import(documents: &[Value]) -> Run {
    Folder::with(&[]).pipe(&stream(documents), "import -")
}

/// The companions, without Trellis's marks.
#[track_caller]
fn render(imported: &Run, manifests: &str) -> Vec<Value> {
    let mut said = imported.stderr.lines();
    assert!(imported.code == 0 && said.all(|line| line.contains(" is taken to be ")), "{}", imported.stderr);
    let folder = Folder::with(&[("values.yaml", &imported.stdout)]);
    let run = folder.pipe(manifests, "render --values values.yaml --as gardener-one -o json -");
    assert!(run.code == 0 && !run.stderr.contains("waiting"), "{}\n{}", run.stderr, imported.stdout);
    let mut companions = run.list("items");
    companions.retain(|item| item["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "trellis");
    for metadata in companions.iter_mut().map(|item| item["metadata"].as_object_mut().unwrap()) {
        for entries in metadata.values_mut().filter_map(Value::as_object_mut) {
            entries.retain(|key, _| {
                !key.starts_with("trellis.garden/") && key != "app.kubernetes.io/managed-by"
            });
        }
        metadata.retain(|_, field| *field != json!({}));
    }
    companions
}

#[track_caller]
fn generated(policy: Value, objects: &[Value]) -> Vec<Value> {
    render(&import(&[policy]), &stream(objects))
}

/// Each as `namespace/name`, in order.
fn places(objects: &[Value]) -> Vec<String> {
    let text = |object: &Value, key: &str| object["metadata"][key].as_str().unwrap_or("").to_owned();
    let mut places: Vec<_> =
        objects.iter().map(|one| format!("{}/{}", text(one, "namespace"), text(one, "name"))).collect();
    places.sort();
    places
}

#[track_caller]
fn assert_left_out(run: &Run, title: &str, reason: &str) {
    let line = run.stderr.lines().find(|line| line.starts_with(&format!("left out: {title}: ")));
    assert!(
        run.code == 1 && line.is_some_and(|line| line.contains(reason)),
        "{reason}: {}{}",
        run.stderr,
        run.stdout
    );
    assert!(run.stdout.contains(&format!("# LEFT OUT: {title}: ")), "{}", run.stdout);
}

#[test]
fn the_shared_cases_give_their_objects() {
    let Ok(entries) = fs::read_dir(checkout("../shared/kyverno")) else { return };
    for case in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let read = |name: &str| fs::read_to_string(case.join(name)).unwrap_or_default();
        let imported = Folder::with(&[]).pipe(&read("policy.yaml"), "import -");
        let mut found =
            render(&imported, &["given.yaml", "trigger.yaml", "ignored.yaml"].map(read).join("\n---\n"));
        let mut expected: Vec<Value> = serde_saphyr::from_multiple(&read("expected.yaml")).unwrap();
        [&mut found, &mut expected].into_iter().for_each(|objects| objects.sort_by_key(Value::to_string));
        assert_eq!(found, expected, "{}", case.display());
    }
}

#[test]
fn match_and_exclude_choose_the_parents() {
    let parents = [
        namespace("a-1", json!({"tier": "gold"})),
        namespace("a-22", json!({"x/team": "t"})),
        namespace("b", json!({"tier": ""})),
    ];
    let of = |resources: Value| json!({"resources": with(json!({"kinds": ["v1/Namespace"]}), resources)});
    let unlike_gold = json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["gold"]}]});
    let user = |name: &str| json!({"subjects": [{"kind": "User", "name": name}]});
    for (matched, excluded, expected) in [
        (of(json!({"names": ["a-?"]})), json!({}), "a-1"),
        (of(json!({"namespaces": ["*-22", "b"]})), json!(null), "a-22 b"),
        (of(json!({"selector": {"matchLabels": {"tier": "?*"}}})), json!(null), "a-1"),
        (of(json!({"selector": {"matchLabels": {"tier": "*"}}})), json!(null), "a-1 b"),
        (of(json!({"selector": {"matchLabels": {"*/team": "t"}}})), json!(null), "a-22"),
        (
            json!({"any": [of(json!({"name": "b"})), of(json!({"selector": {"matchLabels": {"tier": "gold"}}}))]}),
            json!(null),
            "a-1 b",
        ),
        (
            json!({"all": [of(json!({"name": "a*"})), of(json!({"selector": unlike_gold}))]}),
            json!(null),
            "a-22",
        ),
        (
            of(json!({})),
            json!({"all": [of(json!({"name": "a*"})), of(json!({"selector": unlike_gold}))]}),
            "a-1 b",
        ),
        (of(json!({})), json!({"any": [{"resources": {"kinds": ["Secret"]}}, user("other")]}), "a-1 a-22 b"),
        (of(json!({})), json!({"any": [user("gardener-*")]}), ""),
    ] {
        let mut rule = rule(json!({"exclude": excluded}));
        rule["match"] = matched;
        let found = places(&generated(policy(&[rule.clone()]), &parents));
        assert_eq!(found.join(" ").replace("/out", ""), expected, "{rule}");
    }
}

#[test]
fn preconditions_hold_as_in_kyverno() {
    let parents = [namespace("shop", json!({})), deployment("shop", "web", 3)];
    let (replicas, names) =
        ("{{ request.object.spec.replicas }}", "{{ request.object.spec.template.spec.containers[].name }}");
    let absent = "{{ request.object.metadata.labels.absent }}";
    for (key, operator, value, holds) in [
        (replicas, "GreaterThan", json!(2), true),
        (replicas, "LessThan", json!("3"), false),
        (replicas, "Equals", json!("3"), true),
        ("{{ request.object.spec.paused || `false` }}", "Equals", json!(false), true),
        ("{{ request.name }}", "Equals", json!("w*"), true),
        ("{{ request.name }}", "NotEquals", json!("web"), false),
        ("{{ request.operation || 'BACKGROUND' }}", "AnyIn", json!(["CREATE", "UPDATE"]), true),
        (absent, "NotEquals", json!("x"), false),
        ("{{ request.object.metadata.labels.absent || '' }}", "NotEquals", json!("x"), true),
        (names, "AnyIn", json!(["l*"]), true),
        (names, "AllIn", json!(["app"]), false),
        (names, "AnyNotIn", json!(["app"]), true),
        (names, "AllNotIn", json!(["app"]), false),
        ("log", "AnyIn", json!(names), true),
        ("{{ request.object.metadata.labels.size || '2Gi' }}", "GreaterThanOrEquals", json!("2000Mi"), true),
    ] {
        let preconditions = json!({"any": [{"key": key, "operator": operator, "value": value}]});
        let rule =
            rule(json!({"match": {"resources": {"kinds": ["Deployment"]}}, "preconditions": preconditions}));
        assert_eq!(generated(policy(&[rule]), &parents).len(), usize::from(holds), "{preconditions}");
    }
}

#[test]
fn expressions_give_kyvernos_values() {
    let cases = [
        ("{{ request.object.metadata.labels.a || request.object.metadata.labels.b || 'none' }}", "none"),
        ("{{ request.object.metadata.labels.empty || 'none' }}", "none"),
        ("n{{ request.object.spec.minReadySeconds || `7` }}", "n7"),
        ("{{ join(',', pod.containers[?ports].name) }}", "app"),
        ("{{ pod.containers[*].image | join('+', @) }}", "a:1+b:2"),
        ("{{ pod.containers[].ports[].containerPort | [0] | to_string(@) }}", "80"),
        ("{{ pod.containers[?name == 'log'] | length(@) | to_string(@) }}", "1"),
        ("{{ split(pod.containers[-1].image, ':')[1] }}", "2"),
        ("{{ replace_all(to_upper(request.name), 'E', '3') }}", "W3B"),
        ("{{ truncate(request.name, `2`) }}{{ truncate(request.name, `9`) }}", "weweb"),
        ("{{ trim('--a-b-', '-') }}{{ trim_prefix(request.name, 'w') }}", "a-beb"),
        ("{{ base64_decode(base64_encode(request.name)) }}", "web"),
        ("n{{ multiply(add(request.object.spec.replicas, `1`), `2`) }}", "n8"),
        ("{{ contains(request.name, 'e') && !starts_with(request.name, 'x') && 'yes' || 'no' }}", "yes"),
        ("{{ sizes.data.\"{{ request.name }}\" }}/{{ sizes.data.{{ request.name }} }}", "large/large"),
        ("{{ parse_json(sizes.data.json).a[0] }}", "first"),
        (
            "{{ merge(request.object.metadata.labels, {empty: 'full', z: 'z'}) | join('', values(@)) }}",
            "fullz",
        ),
        ("{{ tier }}/{{ zone }}/{{ gone }}", "basic/north/nothing"),
        ("{{ request.userInfo.username }}{{ serviceAccountName }}", "gardener-one"),
        ("${HOME} $${x} \\{{ kept }} \\$(date) ${{ request.name }}", "${HOME} $${x} {{ kept }} $(date) $web"),
        (
            "{\"a\": {\"b\": \"{{ request.name }}\"}}\n  # 'it''s'\n",
            "{\"a\": {\"b\": \"web\"}}\n  # 'it''s'\n",
        ),
    ];
    let context = json!([
        {"name": "pod", "variable": {"jmesPath": "request.object.spec.template.spec"}},
        {"name": "sizes", "configMap": {"namespace": "platform", "name": "sizes"}},
        {"name": "tier", "variable": {"jmesPath": "request.object.metadata.labels.tier", "default": "basic"}},
        {"name": "zone", "apiCall": {"urlPath": format!("/api/v1/namespaces/{OWN}"), "jmesPath": "metadata.labels.zone"}},
        {"name": "gone", "apiCall": {"urlPath": "/api/v1/namespaces/x/configmaps/y", "jmesPath": "data.z", "default": "nothing"}},
        {"name": "unused", "imageRegistry": {"reference": "a"}},
    ]);
    let data: Value =
        cases.iter().enumerate().map(|(index, (written, _))| (format!("k{index}"), *written)).collect();
    let rule = rule(
        json!({"match": {"resources": {"kinds": ["Deployment"]}}, "context": context, "generate": {"data": {"data": data}}}),
    );
    let sizes = with(
        object("ConfigMap", Some("platform"), "sizes", json!({})),
        json!({"data": {"web": "large", "json": "{\"a\": [\"first\"]}"}}),
    );
    let parent = with(deployment("shop", "web", 3), json!({"metadata": {"labels": {"empty": ""}}}));
    let found = generated(policy(&[rule]), &[namespace("shop", json!({"zone": "north"})), sizes, parent]);
    for (index, (written, expected)) in cases.iter().enumerate() {
        assert_eq!(found[0]["data"][format!("k{index}")], *expected, "{written}");
    }
}

#[test]
fn a_policy_stays_in_its_namespace_and_a_namespace_selector_reads_the_namespace() {
    let objects = [
        namespace("a", json!({"on": "yes"})),
        namespace("b", json!({})),
        deployment("a", "x", 1),
        deployment("b", "y", 1),
    ];
    let of = |resources| {
        rule(json!({"match": {"resources": with(json!({"kinds": ["apps/v1/Deployment"]}), resources)}}))
    };
    let selecting = policy(&[of(json!({"namespaceSelector": {"matchLabels": {"on": "yes"}}}))]);
    assert_eq!(places(&generated(selecting, &objects)), ["a/out"]);
    let namespaced =
        with(policy(&[of(json!({}))]), json!({"kind": "Policy", "metadata": {"namespace": "b"}}));
    assert!(
        import(std::slice::from_ref(&namespaced)).stdout.contains("generate.kyverno.io/policy-namespace: b")
    );
    assert_eq!(places(&generated(namespaced, &objects)), ["b/out"]);
}

#[test]
fn a_clone_list_copies_each_kind() {
    let list = json!({"namespace": "platform", "kinds": ["v1/Secret", "v1/ConfigMap"], "selector": {"matchLabels": {"share": "yes"}}});
    let rule = rule(json!({"generate": {"apiVersion": null, "kind": null, "name": null, "cloneList": list}}));
    let source = |kind, name, share| object(kind, Some("platform"), name, json!({"share": share}));
    let objects = [
        namespace("a", json!({})),
        source("Secret", "s", "yes"),
        source("ConfigMap", "c", "yes"),
        source("Secret", "t", "no"),
    ];
    assert_eq!(places(&generated(policy(&[rule]), &objects)), ["a/c", "a/s"]);
}

#[test]
fn foreach_filters_counts_and_unrolls() {
    let each = |entry| {
        let entry = with(json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": OWN}), entry);
        let rule = rule(
            json!({"match": {"resources": {"kinds": ["Deployment"]}}, "generate": {"foreach": [entry]}}),
        );
        places(&generated(policy(&[rule]), &[deployment("a", "web", 1)]))
    };
    let list = "request.object.spec.template.spec.containers";
    let preconditions =
        json!({"all": [{"key": "{{ element.name }}", "operator": "NotEquals", "value": "app"}]});
    assert_eq!(each(json!({"list": list, "name": "{{ element.name }}"})), ["a/app", "a/log"]);
    assert_eq!(
        each(
            json!({"list": list, "name": "{{ element.name }}-{{ elementIndex }}", "preconditions": preconditions})
        ),
        ["a/log-1"]
    );
    assert_eq!(
        each(json!({"list": "['x', 'y']", "name": "out", "namespace": "{{ element }}"})),
        ["x/out", "y/out"]
    );
    assert!(
        each(json!({"list": "request.object.spec.template.spec.volumes", "name": "{{ element.name }}"}))
            .is_empty()
    );
}

#[test]
fn a_computed_role_is_bound_if_another_rule_makes_it() {
    let of = |name: &str, kind: &str, data: Value| {
        let generate =
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "name": OWN, "data": data});
        rule(json!({"name": name, "generate": generate}))
    };
    let binding = of(
        "bind",
        "RoleBinding",
        json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": OWN}}),
    );
    assert_left_out(
        &import(&[policy(std::slice::from_ref(&binding))]),
        r#"ClusterPolicy "p", rule "bind""#,
        "under `bind`",
    );
    assert_eq!(
        generated(policy(&[binding, of("role", "Role", json!({"rules": []}))]), &[namespace("a", json!({}))])
            .len(),
        2
    );
}

#[test]
fn a_generated_namespace_is_a_home_of_the_parents_that_match() {
    let of = |name: &str, labels: Value, generate: Value| {
        let resources = json!({"kinds": ["example.com/v1/Guild"], "selector": {"matchLabels": labels}});
        rule(json!({"name": name, "match": {"resources": resources}, "generate": generate}))
    };
    let space = |name: &str| json!({"kind": "Namespace", "name": name, "namespace": null, "data": {"metadata": {"labels": {"is": name}}}});
    let imported = import(&[policy(&[
        of("inside", json!({"big": "yes"}), json!({"namespace": "{{ request.name }}-yard"})),
        of("hall", json!({}), space("{{ request.name }}-hall")),
        of("yard", json!({"big": "yes"}), space("{{ request.name }}-yard")),
    ])]);
    assert!(imported.stdout.contains("taken to be cluster-scoped"), "{}", imported.stdout);
    assert!(imported.stderr.starts_with("warning: Guild.example.com is taken to be cluster-scoped."));
    let guild =
        |name, labels| with(object("Guild", None, name, labels), json!({"apiVersion": "example.com/v1"}));
    let found = render(&imported, &stream(&[guild("a", json!({"big": "yes"})), guild("b", json!({}))]));
    assert_eq!(places(&found), ["/a-hall", "/a-yard", "/b-hall", "a-yard/out"]);
    for home in found.iter().filter(|object| object["kind"] == "Namespace") {
        assert_eq!(home["metadata"]["labels"]["is"], home["metadata"]["name"]);
    }
}

#[test]
fn a_comment_says_where_the_meaning_shifts() {
    let data = |text: &str| json!({"generate": {"data": {"data": {"a": text}}}});
    let clone = json!({"generate": {"clone": {"namespace": "default", "name": "source"}}});
    for (change, shift) in [
        (clone, "A copy has none of its source's annotations"),
        (data("{{ request.userInfo.username }}"), "The requester is the parent's creator."),
        (data("{{ to_upper(request.name) }}"), "Only the letters A to Z change their case."),
        (data("{{ request.operation }}"), "request.operation is read as CREATE"),
    ] {
        let [plain, shifted] = [data("b"), change].map(|change| import(&[policy(&[rule(change)])]).stdout);
        assert!(shifted.contains(&format!("# {shift}")) && !plain.contains(shift), "{shifted}");
    }
}

#[test]
fn a_crd_settles_what_a_policy_does_not_say() {
    let of = |kind: &str| policy(&[rule(json!({"match": {"resources": {"kinds": [kind]}}}))]);
    let spec = json!({"group": "zoo.example", "scope": "Namespaced", "names": {"kind": "Goose", "plural": "geese"}, "versions": [{"name": "v2"}]});
    let crd =
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec});
    let told = import(&[of("Goose"), crd]).stdout;
    assert!(told.contains("version: v2\n      resource: geese\n") && !told.contains("Check this"), "{told}");
    assert!(import(&[of("zoo.example/v2/Goose")]).stdout.contains("taken to be namespaced"));
    assert_left_out(
        &import(&[of("Goose")]),
        r#"ClusterPolicy "p", rule "r""#,
        "give its CustomResourceDefinition",
    );
}

#[test]
fn a_generating_policy_gives_objects_copies_loops_and_templates() {
    let account = |name: &str| {
        format!(
            "{{'apiVersion': dyn('v1'), 'kind': dyn('ServiceAccount'), 'metadata': dyn({{'name': {name}}})}}"
        )
    };
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: t-(( string(10 - (3 - 1)) ))\n  namespace: (( variables.own ))\n";
    let policy = generating(json!({
        "matchConditions": [{"expression": "has(object.metadata.labels) && object.metadata.labels.exists(item, item == 'teams')"}],
        "variables": [
            {"name": "own", "expression": "object.metadata.name"},
            {"name": "teams", "expression": "object.metadata.labels.teams.split('.')"},
            {"name": "all", "expression": "resource.List('v1', 'secrets', 'platform')"},
        ],
        "generate": [
            {"expression": format!("variables.teams.all(t, t == 'y' ? true : generator.Apply(variables.own, [{}]))", account("t"))},
            {"expression": format!("generator.Apply(variables.own, variables.teams.map(t, {}))", account("'m-' + t"))},
            {"expression": format!("generator.Apply(variables.own, variables.own == 'a' ? [] : [{}])", account("'never'"))},
            {"expression": "generator.Apply(variables.own, [variables.all])"},
            {"template": {"interpolate": "cel", "value": template}},
        ],
    }));
    let objects = [
        namespace("a", json!({"teams": "x.y"})),
        namespace("b", json!({})),
        object("Secret", Some("platform"), "s", json!({})),
    ];
    assert_eq!(places(&generated(policy, &objects)), ["a/m-x", "a/m-y", "a/s", "a/t-8", "a/x"]);
}

#[test]
fn a_condition_does_not_see_the_object_that_it_gave() {
    let context = json!([{"name": "count", "apiCall": {"urlPath": format!("/api/v1/namespaces/{OWN}/configmaps"), "jmesPath": "length(items)"}}]);
    let rule = rule(
        json!({"context": context, "preconditions": [{"key": "{{ count }}", "operator": "Equals", "value": 0}]}),
    );
    let existing = |namespace, manager| {
        object("ConfigMap", Some(namespace), "out", json!({"app.kubernetes.io/managed-by": manager}))
    };
    let objects = [
        namespace("a", json!({})),
        namespace("b", json!({})),
        existing("a", "kyverno"),
        existing("b", "Helm"),
    ];
    assert_eq!(places(&generated(policy(&[rule]), &objects)), ["a/out"]);
}

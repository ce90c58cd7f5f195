use crate::{
    snapshot::assert_snapshot,
    support::{Folder, PROJECT, SHOOT, checkout, column},
};

#[test]
fn the_policy_follows_the_served_apis() {
    let folder = Folder::with(&[("p.yaml", PROJECT)]);
    let kinds = ["Project", "Namespace", "NetworkPolicy", "CiliumNetworkPolicy"];
    for (flag, count) in [("", 3), (" --api-versions a.example/v1,cilium.io/v2", 4)] {
        let items = folder.run(&format!("render -o json p.yaml{flag}")).list("items");
        assert_eq!(column(&items, "/kind"), kinds[..count]);
        assert_eq!(items[1]["metadata"]["name"], "garden-dev");
        assert_eq!(
            items[1]["metadata"]["annotations"]["trellis.garden/parent"],
            "Project.core.gardener.cloud/dev"
        );
    }
}

#[test]
fn a_shoot_waits_for_its_project_and_its_uid() {
    let folder = Folder::with(&[("s.yaml", SHOOT)]);
    let alone = folder.run("render -o json s.yaml");
    assert_eq!((alone.code, column(&alone.list("items"), "/spec/purpose")), (0, vec!["evaluation"]));
    assert!(
        alone.stderr.contains("waiting: Shoot garden-dev/web: its companions need its project"),
        "{}",
        alone.stderr
    );

    let placed = folder.run("render -o json --project dev s.yaml");
    assert_eq!(column(&placed.list("items"), "/metadata/name"), ["web", "shoot--dev--web", "kube-apiserver"]);
    assert!(placed.stderr.contains("identity"), "{}", placed.stderr);
}

#[test]
fn rendered_yaml_is_valid_and_fully_defaulted() {
    let folder = Folder::with(&[("all.yaml", &format!("{SHOOT}---\n{PROJECT}"))]);
    let once = folder.run("render all.yaml").stdout;
    assert!(once.contains("name: shoot--dev--web"));
    assert_eq!(folder.pipe(&once, "render -").stdout, once);
}

#[test]
fn an_invalid_parent_is_explained_and_left_out() {
    let run = Folder::with(&[]).pipe(&format!("{SHOOT}  purpose: fun\n---\n{PROJECT}"), "render -o json -");
    assert_eq!(
        (run.code, column(&run.list("items"), "/kind")),
        (1, vec!["Project", "Namespace", "NetworkPolicy"])
    );
    assert!(run.stderr.contains("<stdin>:11:12"), "{}", run.stderr);
}

#[test]
fn a_secret_in_the_input_is_never_copied() {
    let config =
        "{seed: {provider: aws}, aws: {backup: {bucket: bucket, region: eu-west-1, secretName: keys}}}";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: trellis-system}, \
                  data: {accessKeyID: aGlkZGVu, secretAccessKey: aGlkZGVu}}";
    let run = Folder::with(&[("c.yaml", config)])
        .pipe(&format!("{SHOOT}---\n{secret}"), "render --config c.yaml --project dev -");
    assert!(run.stdout.contains("shoot--dev--web") && run.stderr.contains("keys"), "{}", run.stderr);
    assert!(!run.stdout.contains("aGlkZGVu") && !run.stderr.contains("aGlkZGVu"));
}

/// The marks are in it, so this also holds the digests that stored companions carry.
#[test]
fn the_quickstart_matches_its_snapshot() {
    let read = |path| std::fs::read_to_string(checkout(path)).unwrap();
    let parents = read("examples/quickstart.yaml").replace("\nmetadata:\n", "\nmetadata:\n  uid: fixed\n");
    let folder =
        Folder::with(&[("config.yaml", &read("tests/snapshots/config.yaml")), ("parents.yaml", &parents)]);
    let apis = "cilium.io/v2,networking.istio.io/v1beta1,resources.gardener.cloud/v1alpha1";
    let run = folder.run(&format!("render --config config.yaml --creator tenant -a {apis} parents.yaml"));
    assert_snapshot("render.yaml", &(run.stdout + "# " + &run.stderr.replace('\n', "\n# ") + "\n"));
}

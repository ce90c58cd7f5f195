use serde_json::{Value, json};

use crate::support::{Folder, PROJECT, SHOOT, column, errors};

#[test]
fn shows_each_violation_at_its_line() {
    let text = format!("{PROJECT}---\n{SHOOT}  purpose: fun\n  hibernaton: {{}}\n");
    let folder = Folder::with(&[("all.yaml", &text)]);
    let run = folder.run("check all.yaml");
    assert_eq!(run.code, 1);
    for expected in [
        "error: spec.purpose: \"fun\" is not supported: use one of evaluation,",
        "--> all.yaml:16:12",
        "16 |   purpose: fun",
        "^^^ Shoot garden-dev/web",
        "did you mean \"hibernation\"?",
        "--> all.yaml:17:3",
        "1 valid, 1 invalid\n",
    ] {
        assert!(run.stdout.contains(expected), "{expected} is not in {}", run.stdout);
    }
    assert!(!run.stdout.contains('\u{1b}'));
    assert!(
        folder.command("check all.yaml").env("CLICOLOR_FORCE", "1").output().unwrap().stdout.contains(&0x1b)
    );
}

#[test]
fn json_has_one_result_for_each_parent_in_order() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ConfigMap"},
        {"apiVersion": "cloud.kubexcloud.com/v1alpha1", "kind": "Project", "metadata": {"name": "listed"}},
    ]});
    let folder = Folder::with(&[
        ("in/b/shoot.yml", SHOOT),
        ("in/a.json", &list.to_string()),
        ("in/values.yaml", "replicas: 2"),
        ("in/notes.txt", "{"),
        ("in/.git/broken.yaml", "{"),
    ]);
    let run = folder.pipe(&format!("---\n# empty\n---\n{PROJECT}---\n"), "check -o json - in");
    let results = run.results();
    assert_eq!((run.code, column(&results, "/file")), (0, vec!["-", "in/a.json", "in/b/shoot.yml"]));
    let object = json!({"apiVersion": "core.gardener.cloud/v1beta1", "kind": "Project", "metadata": {"name": "dev"}, "spec": {"namespace": "garden-dev"}});
    assert_eq!(
        results[0],
        json!({
            "file": "-", "apiVersion": "core.gardener.cloud/v1beta1", "kind": "Project", "namespace": null, "name": "dev",
            "allowed": true, "errors": [], "warnings": [], "object": object,
        })
    );
}

#[test]
fn many_documents_keep_their_order_and_survive_a_closed_pipe() {
    let names: Vec<_> = (0..500).map(|index| format!("s{index}")).collect();
    let text: String = names.iter().map(|name| format!("---\n{}", SHOOT.replace("web", name))).collect();
    let folder = Folder::with(&[("many.yaml", &text)]);
    assert_eq!(column(&folder.run("check -o json many.yaml").results(), "/name"), names);

    let mut child = folder.command("check -o json many.yaml").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn what_is_unreadable_hides_nothing_else() {
    let folder = Folder::with(&[
        ("mixed.yaml", &format!("a: 1\n b: 2\n---\n{PROJECT}")),
        ("typo.yaml", &SHOOT.replace("v1beta1", "v1")),
        ("values.yaml", "replicas: 2"),
    ]);
    let run = folder.run("check -o json absent.yaml mixed.yaml typo.yaml values.yaml");
    assert_eq!((run.code, column(&run.results(), "/name")), (2, vec!["dev"]));
    let expected = [
        "absent.yaml: No such file",
        "mixed.yaml:2:",
        "did you mean core.gardener.cloud/v1beta1?",
        "no Kubernetes object",
    ];
    assert_eq!(run.stderr.lines().count(), expected.len());
    assert!(
        run.stderr.lines().zip(expected).all(|(line, expected)| line.contains(expected)),
        "{}",
        run.stderr
    );
    assert_eq!(folder.run("check --skip-non-manifests values.yaml").code, 0);
}

#[test]
fn a_shoot_finds_its_project_anywhere_in_the_input() {
    let shoot = SHOOT.replace("web", "nineteen-characters").replace("  namespace: garden-dev\n", "");
    let folder = Folder::with(&[("shoot.yaml", &shoot), ("project.yaml", PROJECT)]);
    let found = |arguments| errors(&folder.run(&format!("check -o json shoot.yaml{arguments}")).results()[0]);
    assert_eq!(found(""), ["metadata.namespace FieldValueRequired".into()].into());
    assert_eq!(found(" -n garden-dev"), [].into());
    assert_eq!(found(" project.yaml -n garden-dev"), ["metadata.name FieldValueTooLong".into()].into());
}

#[test]
fn a_manifest_from_git_updates_an_object_from_a_cluster() {
    let server_fields = "metadata:\n  uid: u\n  resourceVersion: '9'\n  creationTimestamp: 2030-01-01T00:00:00Z\n  managedFields: [{manager: m}]";
    let stored = format!(
        "{}status: {{technicalID: t, other: 1}}\n---\n{PROJECT}",
        SHOOT.replace("metadata:", server_fields)
    );
    let folder = Folder::with(&[("stored.yaml", &stored)]);
    let update =
        |manifest: &str| folder.pipe(manifest, "check -o json --old stored.yaml -").results().remove(0);
    assert_eq!(folder.run("check stored.yaml").code, 0);
    assert_eq!(update(SHOOT)["allowed"], true);
    assert_eq!(
        errors(&update(&SHOOT.replace("north", "south"))),
        ["spec.region FieldValueInvalid".into()].into()
    );
    assert!(
        update(&SHOOT.replace("web", "new"))["warnings"][0]
            .as_str()
            .unwrap()
            .contains("checked as a new one")
    );
}

#[test]
fn warn_mode_passes_with_warnings() {
    let folder =
        Folder::with(&[("config.yaml", "mode: Warn"), ("s.yaml", &format!("{SHOOT}  region: ''\n"))]);
    let run = folder.run("check --config config.yaml -o json s.yaml");
    let expected = [
        "spec.region: is required and must not be empty",
        "the key \"region\" is given twice, and only the last one counts",
    ];
    assert_eq!((run.code, &run.results()[0]["warnings"]), (0, &Value::from(expected)));
}

#[test]
fn a_files_text_cannot_command_a_workflow_or_a_terminal() {
    let folder = Folder::with(&[("a,b.yaml", &format!("{SHOOT}  \"50%\\n::error::\\e[2J\": 1\n"))]);
    assert_eq!(
        folder.run("check -o github a,b.yaml").stdout,
        "::error file=a%2Cb.yaml,line=11,col=3,title=Shoot garden-dev/web::spec.50%25\\n::error::\\u{1b}[2J: \
         unknown field: remove it, or check its indentation\n0 valid, 1 invalid\n"
    );
    assert!(!folder.run("check a,b.yaml").stdout.contains('\u{1b}'));
}

#[test]
fn a_definition_that_fails_refuses_its_parent() {
    let config = "companions:\n- name: note\n  parent: Project.core.gardener.cloud\n  object: {apiVersion: v1, kind: ConfigMap, \
                  metadata: {name: note}, data: {a: '${object.spec.purpose}'}}";
    let folder = Folder::with(&[("config.yaml", config)]);
    let check =
        |manifest: &str| folder.pipe(manifest, "check --config config.yaml -o json -").results().remove(0);
    assert!(check(PROJECT)["errors"][0]["message"].as_str().unwrap().contains("note"));
    assert_eq!(check(&format!("{PROJECT}spec: {{purpose: x}}"))["allowed"], true);
}

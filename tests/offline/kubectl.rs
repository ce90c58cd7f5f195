//! `check` reads files as kubectl does, or says where kubectl would not.

use crate::support::{Folder, PROJECT};

fn check(text: &str) -> serde_json::Value {
    Folder::with(&[]).pipe(text, "check -o json -").results().pop().unwrap()
}

#[test]
fn what_kubectl_reads_is_read() {
    for (text, finalizers) in [
        (format!("---# one\n{PROJECT}---# two\n{PROJECT}  finalizers: [a]"), vec!["a"]),
        (format!("{PROJECT}---\n\u{feff}{PROJECT}  finalizers: [a]"), vec!["a"]),
        (format!("{PROJECT}  finalizers: [-c, -, _, -]"), vec!["-c", "-", "_", "-"]),
        (format!("{PROJECT}  finalizers: [\n\ta,\n\tb\n]"), vec!["a", "b"]),
    ] {
        assert_eq!(check(&text)["object"]["metadata"]["finalizers"], serde_json::json!(finalizers), "{text}");
    }
    assert_eq!(
        check(&format!("{PROJECT}  annotations:\n    note:\n"))["object"]["metadata"]["annotations"]["note"],
        ""
    );
}

#[test]
fn what_kubectl_refuses_gets_a_warning() {
    for (text, expected) in [
        (format!("{PROJECT}\t\nspec: {{}}"), "only a tab"),
        (format!("{PROJECT}  annotations: {{range: ::/0}}"), "put it in quotes"),
        (format!("{PROJECT}  annotations: {{page: https://example.org/a?b=c}}"), "put it in quotes"),
        (format!("{PROJECT}  labels: &common.labels {{a: b}}"), "an anchor"),
        (format!("%YAML 1.2\n---\n{PROJECT}"), "%YAML"),
        (
            format!(
                "{PROJECT}  annotations: &fine\n    # R&D.x\n    a: |\n      &x.y ?\n      \t\n      z\n    b: ::/0?\n"
            ),
            "",
        ),
    ] {
        let warnings = check(&text)["warnings"].to_string();
        assert!(
            warnings.contains(expected) && (warnings == "[]") == expected.is_empty(),
            "{text}: {warnings}"
        );
    }
}

#[test]
fn a_kustomize_patch_is_not_taken_for_a_whole_object() {
    let folder = Folder::with(&[
        ("base/kustomization.yaml", "resources: [project.yaml]\npatches: [{path: ./patches/more.yaml}]"),
        ("base/project.yaml", PROJECT),
        ("base/patches/more.yaml", PROJECT),
    ]);
    let run = folder.run("check base");
    assert!(run.stderr.contains("kustomize build base | trellis check -"), "{}", run.stderr);
    assert_eq!((run.code, run.stdout.as_str()), (2, "1 valid, 0 invalid, 1 unreadable\n"));
}

#[test]
fn the_limit_on_aliases_is_for_the_whole_file() {
    let levels: String = (1..=5)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(8)))
        .collect();
    let document = format!("---\napiVersion: v1\nkind: Other\na0: &a0 text\n{levels}");
    let folder = Folder::with(&[]);
    assert_eq!(folder.pipe(&document, "check -").code, 0);
    assert!(folder.pipe(&document.repeat(100), "check -").stderr.contains("16 MiB for one file"));
}

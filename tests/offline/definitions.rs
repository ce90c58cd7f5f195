//! Mistakes in a configuration show before it is installed.

use std::fs;

use crate::support::{Folder, checkout};

const PROJECT: &str = "apiVersion: cloud.kubexcloud.com/v1alpha1\nkind: Project\nmetadata: {name: shop, labels: {memory: 16GB}}\n";

/// The entry starts on line 5.
fn values(section: &str, entry: &str) -> String {
    let parent =
        if section == "companions" { "Project.cloud.kubexcloud.com" } else { "Shoot.core.gardener.cloud" };
    format!(
        "config:\n  {section}:\n    mine:\n      parent: {parent}\n      {}\n",
        entry.replace('\n', "\n      ")
    )
}

fn defining(api_version: &str, kind: &str, body: &str) -> String {
    values(
        "companions",
        &format!("object:\n  apiVersion: {api_version}\n  kind: {kind}\n  metadata: {{name: it}}\n  {body}"),
    )
}

#[test]
fn what_is_wrong_for_every_parent_is_refused_at_its_line() {
    let rule =
        |expression: &str| values("rules", &format!("expression: {expression}\nfield: spec\nmessage: nope"));
    for (text, expected) in [
        (
            defining("v1", "ResourceQuota", "spec: {hrad: {}}"),
            "line 9: config.companions.mine.object.spec.hrad: unknown field: did you mean \"hard\"?",
        ),
        (
            defining("v1", "ResourceQuota", "spec: {hard: {memory: 16GB}}"),
            "line 9: config.companions.mine.object.spec.hard.memory: \"16GB\" is not a quantity",
        ),
        (
            defining("v1", "ResourceQouta", ""),
            "line 7: config.companions.mine.object.kind: Kubernetes 1.34 has no ResourceQouta in v1: did you mean ResourceQuota?",
        ),
        (
            defining("policy/v1beta1", "PodDisruptionBudget", ""),
            "line 6: config.companions.mine.object.apiVersion: Kubernetes 1.34 has no PodDisruptionBudget in policy/v1beta1: did you mean policy/v1?",
        ),
        (
            defining("v1", "ConfigMap", "data: {port: 8080}"),
            "object.data.port: must be a string: put it in quotes",
        ),
        (
            values("companions", "selector: {matchLabels: {tier: }}\nhome: {labels: {a: b}}"),
            "line 5: config.companions.mine.selector.matchLabels.tier: has no value",
        ),
        (
            values("defaults", "field: spec.purpos\nvalue: testing"),
            "line 5: config.defaults.mine.field: the API server would drop spec.purpos: unknown field: did you mean \"purpose\"?",
        ),
        (
            values("defaults", "field: spec.provider.workers[*].maximum\nvalue: many"),
            "line 6: config.defaults.mine.value: must be a whole number",
        ),
        (
            rule("object.metdata.name == 'a'"),
            "line 5: config.rules.mine.expression: object.metdata: unknown field: did you mean \"metadata\"?",
        ),
        (rule("object.metadata.name.size()"), "must give true or false, not a value of type int"),
    ] {
        let run = Folder::with(&[("first.yaml", "config: {mode: Warn}"), ("values.yaml", &text)])
            .run("check -f values.yaml -f first.yaml");
        assert!(
            run.code == 2 && run.stderr.contains("values.yaml: line") && run.stderr.contains(expected),
            "{text}\n{}",
            run.stderr
        );
    }
}

#[test]
fn what_may_be_right_gets_a_warning_or_a_note() {
    let newer = values(
        "rules",
        "expression: object.spec.provider.workers.all(pool, pool.maximun < 9)\nfield: spec\nmessage: nope",
    );
    for (text, expected) in [
        (
            defining("v1", "ConfigMap", "data: {a: '{{ request.object.metadata.name }}'}"),
            "warning: values.yaml: line 9: config.companions.mine.object.data.a: Kyverno's",
        ),
        (newer, "object.spec.provider.workers[*].maximun: unknown field: did you mean \"maximum\"?"),
        (
            defining("example.com/v1", "Widget", "spec: {}"),
            "note: objects of the kind Widget in example.com/v1 were not checked",
        ),
        (defining("v1", "Service", "spec: {newer: 1}") + "      checkSchema: false\n", ""),
    ] {
        let run = Folder::with(&[("values.yaml", &text)]).run("check --values values.yaml");
        assert!(
            run.code == 0 && run.stderr.contains(expected) && run.stdout.contains("is valid"),
            "{text}\n{}",
            run.stderr
        );
    }
}

#[test]
fn a_computed_value_and_a_custom_kind_are_checked_too() {
    let computed =
        defining("v1", "ResourceQuota", "spec: {hard: {memory: '${object.metadata.labels.memory}'}}");
    let schema = "{type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}";
    let crd = format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: widgets.example.com}}\n\
         spec: {{group: example.com, names: {{kind: Widget}}, versions: [{{name: v1, schema: {{openAPIV3Schema: {schema}}}}}]}}"
    );
    let custom = defining("example.com/v1", "Widget", "spec: {szie: 1}");
    let folder = Folder::with(&[
        ("computed.yaml", &computed),
        ("custom.yaml", &custom),
        ("p.yaml", PROJECT),
        ("crd.yaml", &crd),
    ]);
    for command in ["check", "render"] {
        let run = folder.run(&format!("{command} -f computed.yaml p.yaml"));
        let said = run.stdout + &run.stderr;
        assert!(
            run.code == 1
                && said.contains("\"16GB\" is not a quantity")
                && said.contains("(computed.yaml, line 9)"),
            "{said}"
        );
        let run = folder.run(&format!("{command} -f custom.yaml p.yaml crd.yaml"));
        assert!(
            run.code == 2
                && run.stderr.contains(
                    "line 9: config.companions.mine.object.spec.szie: unknown field: did you mean \"size\"?"
                ),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn values_files_merge_as_in_helm_and_each_flag_knows_the_others_file() {
    let (first, second) = (
        defining("v1", "ConfigMap", "data: {a: one, b: two}"),
        "config: {companions: {mine: {object: {data: {a: three}}}}}",
    );
    let folder = Folder::with(&[
        ("1.yaml", &first),
        ("2.yaml", second),
        ("3.yaml", "config: {companions: {mine: null}}"),
        ("p.yaml", PROJECT),
        ("bare.yaml", "mode: Warn"),
    ]);
    let last =
        |files: &str| folder.run(&format!("render -o json {files} p.yaml")).list("items").pop().unwrap();
    assert_eq!(last("-f 1.yaml -f 2.yaml")["data"], serde_json::json!({"a": "three", "b": "two"}));
    assert_eq!(last("-f 1.yaml -f 3.yaml")["kind"], "NetworkPolicy");
    assert!(folder.run("check --config 1.yaml").stderr.contains("give it to --values"));
    assert!(folder.run("check --values bare.yaml").stderr.contains("give it to --config"));
}

#[test]
fn a_case_fails_until_it_is_written_and_again_when_the_definition_changes() {
    let folder = Folder::with(&[
        ("values.yaml", &defining("v1", "ConfigMap", "data: {a: one}")),
        ("cases/shop/input.yaml", PROJECT),
    ]);
    let test = |flags: &str| folder.run(&format!("test -f values.yaml{flags} cases"));
    assert_eq!([test("").code, test(" --update").code, test("").code], [1, 0, 0]);
    folder.write("values.yaml", defining("v1", "ConfigMap", "data: {a: two}"));
    let run = test("");
    assert!(
        run.code == 1 && run.stdout.contains("-  a: one") && run.stdout.contains("+  a: two"),
        "{}",
        run.stdout
    );
    folder.write("empty/readme", "");
    assert_eq!(folder.run("test empty").code, 2);
}

/// `UPDATE_GENERATED=1` writes what they expect.
#[test]
fn every_recipe_passes_its_snapshot_cases_and_all_can_be_combined() {
    let (folder, update) = (Folder::with(&[]), std::env::var_os("UPDATE_GENERATED").map(|_| "--update"));
    let mut together = folder.command("check");
    for recipe in fs::read_dir(checkout("examples/recipes"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        let cases = checkout("examples/recipes/tests").join(recipe.file_stem().unwrap());
        let output = folder.command("test --values").arg(&recipe).arg(cases).args(update).output().unwrap();
        assert!(
            output.status.success(),
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        together.arg("-f").arg(recipe);
    }
    assert!(together.output().unwrap().status.success());
}

#[test]
fn a_file_that_only_looks_like_values_is_refused() {
    for (text, expected) in [(PROJECT, "this is a manifest"), ("conifg: {}", "did you mean \"config\"?")] {
        let run = Folder::with(&[("values.yaml", text)]).run("check -f values.yaml");
        assert!(run.code == 2 && run.stderr.contains(expected), "{}", run.stderr);
    }
    assert_eq!(
        Folder::with(&[]).run(&format!("check -f {}", checkout("charts/trellis/values.yaml").display())).code,
        0
    );
}

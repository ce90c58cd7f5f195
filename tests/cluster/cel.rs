//! Trellis's CEL against the API server's. To try an expression of your own, add it to `cel.txt`.

use serde_json::{Value, json};

use crate::harness::{fixtures::*, *};

/// `Err` holds Trellis's message.
fn answer_of_trellis(cluster: &Cluster, expression: &str) -> Result<Value, String> {
    let object = json!({"apiVersion": "example.com/v1", "kind": "Answer", "metadata": {"name": "it"}, "value": format!("${{{expression}}}")});
    let config =
        json!({"companions": [{"name": "ask", "parent": "Project.cloud.kubexcloud.com", "object": object}]});
    let config = cluster.file("config.json", config.to_string());
    let arguments =
        ["render", "-o", "json", "-a", "example.com/v1", "--config", config.to_str().unwrap(), "-"];
    let output = cluster.trellis(&arguments, &kubexcloud_project("any").to_string());
    let rendered: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
    let answer = rendered["items"].as_array().into_iter().flatten().find(|object| object["kind"] == "Answer");
    answer.map(|object| object["value"].clone()).ok_or(output.stderr)
}

/// The API server wants the items of a list to be of one type.
fn literal(value: &Value) -> String {
    let inner = match value {
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let entries: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}:{}", json!(key), literal(value))).collect();
            format!("{{{}}}", entries.join(","))
        }
        scalar => scalar.to_string(),
    };
    format!("dyn({inner})")
}

fn policy(validations: &[Value]) -> Value {
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    with(object(ADMISSION_POLICY, None, "oracle"), json!({"spec": spec}))
}

pub fn expressions_give_the_api_servers_answers(cluster: &Cluster) {
    let expressions =
        include_str!("cel.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut differences, mut validations, mut asked) = (Vec::new(), Vec::new(), Vec::new());
    for (index, expression) in expressions.enumerate() {
        let (answer, name) = (answer_of_trellis(cluster, expression), format!("case-{index}"));
        let holds = answer.as_ref().map_or(format!("[{expression}].size() == 0"), |value| {
            format!("dyn({expression}) == {}", literal(value))
        });
        let validation = json!({
            "expression": format!("object.metadata.name != '{name}' || {holds}"),
            "messageExpression": format!("object.metadata.name != '{name}' ? '' : 'it gives %s'.format([dyn([{expression}])])"),
        });
        let compiled = cluster.dry_run().create(&policy(std::slice::from_ref(&validation)));
        if compiled.is_ok() {
            validations.push(validation);
            asked.push((name, expression, answer));
        } else if let Ok(value) = answer {
            differences.push(format!(
                "{expression}\n  Trellis: {value}\n  Kubernetes: {:.300}",
                compiled.message().split_once("compilation failed").unwrap().1
            ));
        }
    }
    cluster.create(&policy(&validations)).ok();
    let binding = json!({"spec": {"policyName": "oracle", "validationActions": ["Deny"]}});
    cluster.create(&with(object(ADMISSION_POLICY_BINDING, None, "oracle"), binding)).ok();
    cluster.settle_policies();
    assert!(
        asked.iter().any(|(.., answer)| answer.is_ok()) && asked.iter().any(|(.., answer)| answer.is_err())
    );
    for (name, expression, answer) in asked {
        let verdict = cluster.dry_run().create(&object(SECRET, Some("default"), &name));
        let agrees =
            if answer.is_ok() { verdict.is_ok() } else { verdict.message().contains("resulted in error") };
        if !agrees {
            let said = verdict.message().rsplit("denied request").next().unwrap();
            let said = said.rsplit("resulted in").next().unwrap();
            differences.push(format!(
                "{expression}\n  Trellis: {:?}\n  Kubernetes{said}",
                answer.map(|value| value.to_string())
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

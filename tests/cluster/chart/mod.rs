//! The chart: what it renders, what it grants, and what a real API server makes of it.

mod install;
mod permissions;
mod rendering;

use serde_json::Value;

use crate::harness::{checkout, documents, helm_template};

#[track_caller]
fn render(values: Value) -> Vec<Value> {
    documents(&helm_template(&values).ok())
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("the chart has no {kind} {name}"))
}

fn names<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a str> {
    let of_kind = objects.iter().filter(|object| object["kind"] == kind);
    let mut names: Vec<_> = of_kind.filter_map(|object| object["metadata"]["name"].as_str()).collect();
    names.sort_unstable();
    names
}

fn read(path: &str) -> String {
    std::fs::read_to_string(checkout(path)).unwrap()
}

fn example_values(name: &str) -> Value {
    documents(&read(&format!("examples/values/{name}.yaml"))).remove(0)
}

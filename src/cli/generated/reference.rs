//! The reference pages, and the schema that the chart holds its value `config` against.

use clap::{Arg, Command, CommandFactory};
use serde_json::{Value, json};

use super::check;
use crate::{base::Object, cli::Cli, config::Config};

fn page(title: &str, source: &str, introduction: &str) -> String {
    format!("# {title}\n\n<!-- Generated from {source} by `make generate`. -->\n\n{introduction}\n")
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        let cells =
            cells.map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|"));
        format!("| {} |\n", cells.join(" | "))
    };
    let rows: String = rows.into_iter().map(line).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n{}|{}\n{rows}", line(header.map(String::from)), "---|".repeat(N))
    }
}

fn code(text: impl std::fmt::Display) -> String {
    format!("`{text}`")
}

fn option_row(argument: &Arg) -> [String; 3] {
    let takes_value = argument.get_action().takes_values();
    let value = argument.get_value_names().and_then(<[_]>::first).filter(|_| takes_value);
    let flags = [
        argument.get_short().map(|short| format!("-{short},")),
        argument.get_long().map(|long| format!("--{long}")),
    ];
    let name: Vec<_> = flags.into_iter().flatten().chain(value.map(ToString::to_string)).collect();
    let mut help =
        argument.get_long_help().or(argument.get_help()).map(ToString::to_string).unwrap_or_default();
    let choices: Vec<_> =
        argument.get_possible_values().iter().map(|choice| code(choice.get_name())).collect();
    if !choices.is_empty() {
        help = format!("{help}: {}", choices.join(", "));
    }
    let variable = argument.get_env().map(|name| code(format!("${}", name.display())));
    let defaults =
        argument.get_default_values().iter().filter(|_| takes_value).map(|value| code(value.display()));
    [code(name.join(" ")), variable.into_iter().chain(defaults).collect::<Vec<_>>().join(", then "), help]
}

fn command_section(command: &mut Command) -> String {
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let about = command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default();
    let shown =
        command.get_arguments().filter(|argument| !argument.is_hide_set() && argument.get_id() != "help");
    let options = table(["Option", "Default", "Meaning"], shown.map(option_row));
    let after = command.get_after_help().map(|text| format!("\n```text\n{text}\n```\n")).unwrap_or_default();
    format!("\n## {}\n\n{about}\n\n```text\n{usage}\n```\n{options}{after}", command.get_name())
}

#[test]
fn commands() {
    let mut cli = Cli::command();
    cli.build();
    let shown =
        cli.get_subcommands_mut().filter(|command| command.get_name() != "help" && !command.is_hide_set());
    let introduction = "A command that cannot do its job says why on standard error, and exits with 2.";
    let text = page("Commands", "src/cli", introduction) + &shown.map(command_section).collect::<String>();
    check("docs/reference/commands.md", &text);
}

fn type_of(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().filter_map(Value::as_str).map(code).collect::<Vec<_>>().join(", ");
    }
    match schema.text("/type") {
        _ if schema["title"] == "duration" => "duration".into(),
        Some("array") if schema["items"]["type"] == "string" => "list of strings".into(),
        Some("array") => "list".into(),
        Some("object") => "map".into(),
        other => other.unwrap_or("any").into(),
    }
}

/// A row for each key under `schema`, and for the keys under those.
fn key_rows(path: &str, schema: &Value) -> Vec<[String; 4]> {
    if schema["items"].is_object() {
        return key_rows(&format!("{path}[]"), &schema["items"]);
    }
    if schema["additionalProperties"]["properties"].is_object() {
        return key_rows(&format!("{path}.<name>"), &schema["additionalProperties"]);
    }
    let properties = schema["properties"].as_object().into_iter().flatten();
    let rows = properties.flat_map(|(key, property)| {
        let path = format!("{path}.{key}");
        let own = (!property["properties"].is_object() || property["description"].is_string())
            .then(|| key_row(&path, property, schema.items("/required").contains(&json!(key))));
        own.into_iter().chain(key_rows(&path, property))
    });
    rows.collect()
}

fn key_row(path: &str, schema: &Value, required: bool) -> [String; 4] {
    let default = match &schema["default"] {
        _ if required => "required".into(),
        _ if schema["properties"].is_object() => String::new(),
        Value::Null => String::new(),
        Value::String(text) if !text.is_empty() => code(text),
        other => code(other),
    };
    [code(path), type_of(schema), default, schema.text("/description").unwrap_or("").into()]
}

#[test]
fn configuration() {
    const HEADER: [&str; 4] = ["Key", "Type", "Default", "Meaning"];
    let introduction = "The file that `--config` names, and the chart's value `config`. Every top-level key is optional, \
        and null means unset. An unknown key or a bad value stops start-up with its path and line. Durations are \
        written like `90s`, `2m` or `1h30m`. The [README](../../README.md#documentation) lists the guides \
        that explain these keys.";
    let schema = Config::schema();
    let keys = schema["properties"].as_object().unwrap();
    let (plain, groups): (Vec<_>, Vec<_>) =
        keys.iter().partition(|(key, schema)| key_rows(key, schema).is_empty());
    let mut text = page("Configuration", "src/config", introduction);
    text += &table(HEADER, plain.into_iter().map(|(key, schema)| key_row(key, schema, false)));
    for (key, schema) in groups {
        let about = schema.text("/description").map(|about| format!("\n{}\n", about.replace('\n', " ")));
        text += &format!("\n## {key}\n{}{}", about.unwrap_or_default(), table(HEADER, key_rows(key, schema)));
    }
    check("docs/reference/configuration.md", &text);
}

/// Helm leaves a null in the values, which Trellis reads as unset.
fn allow_null(schema: &mut Value) {
    let keywords = schema.as_object_mut().unwrap();
    keywords.remove("default");
    if let Some(kind) = keywords.get_mut("type") {
        *kind = json!([kind, "null"]);
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.push(Value::Null);
    }
    for (keyword, value) in keywords {
        match keyword.as_str() {
            "properties" => {
                for (key, property) in value.as_object_mut().unwrap() {
                    allow_null(property);
                    if key == "matchLabels" {
                        property["additionalProperties"]["type"] = "string".into();
                    }
                }
            }
            "items" | "additionalProperties" if value.is_object() => allow_null(value),
            _ => {}
        }
    }
}

#[test]
fn configuration_schema() {
    let mut schema = Config::schema();
    allow_null(&mut schema);
    for (section, key_field) in crate::config::KEYED_LISTS {
        let list = &mut schema["properties"][section];
        list["type"] = json!(["array", "object", "null"]);
        list["additionalProperties"] = list["items"].clone();
        list["additionalProperties"]["required"].as_array_mut().unwrap().retain(|key| key != key_field);
    }
    let text = format!("{schema:#}\n");
    assert!(["$ref", "anyOf", "oneOf"].iter().all(|keyword| !text.contains(keyword)));
    check("charts/trellis/files/config.schema.json", &text);
}

/// A row for each key that has a value on its line, or a comment above it.
fn value_rows(values: &str) -> Vec<[String; 3]> {
    let defaults: Value = serde_saphyr::from_str(values).unwrap();
    let (mut rows, mut path, mut comment) = (Vec::new(), Vec::new(), String::new());
    for line in values.lines() {
        let text = line.trim_start();
        if let Some(sentence) = text.strip_prefix('#') {
            comment.push_str(sentence);
            continue;
        }
        let comment = std::mem::take(&mut comment);
        let Some((key, _)) = text.split_once(':') else { continue };
        path.truncate((line.len() - text.len()) / 2);
        path.push(key);
        match path.iter().try_fold(&defaults, |value, key| value.get(key)) {
            Some(Value::Object(_)) if text.ends_with(':') && comment.is_empty() => {}
            Some(Value::Object(_)) if text.ends_with(':') => {
                rows.push([code(path.join(".")), String::new(), comment])
            }
            Some(default) => rows.push([code(path.join(".")), code(default), comment]),
            None => {}
        }
    }
    rows
}

#[test]
fn values() {
    let introduction = "What `helm install --set` and `--values` take. The keys under `config` are in the \
        [configuration reference](configuration.md).";
    let rows = value_rows(include_str!("../../../charts/trellis/values.yaml"));
    let text = page("Chart values", "charts/trellis/values.yaml", introduction)
        + &table(["Value", "Default", "Meaning"], rows);
    check("docs/reference/values.md", &text);
}

/// The registry prints no family that is still empty, so this reads the declarations.
#[test]
fn metrics() {
    let source = include_str!("../../telemetry/metrics.rs");
    let declarations =
        source.split_once("\nmetrics! {").and_then(|(_, rest)| rest.split_once("\n}")).unwrap().0;
    let pattern = regex::Regex::new(r#"(?s)(\w+): [^=]*?(Counter|Gauge|Histogram)[^"]*"(.*?)";"#).unwrap();
    let rows = pattern.captures_iter(declarations).map(|found| {
        let (_, [name, kind, help]) = found.extract();
        let suffix = if kind == "Counter" { "_total" } else { "" };
        [code(format!("trellis_{name}{suffix}")), kind.to_lowercase(), help.into()]
    });
    let rows: Vec<_> = rows.collect();
    assert_eq!(rows.len(), declarations.matches("\";").count(), "a declaration was not understood");
    let introduction = "`trellis serve` answers `/metrics` in plain HTTP on `--metrics-listen`. A metric with labels \
        appears once it has a value.";
    let text =
        page("Metrics", "src/telemetry/metrics.rs", introduction) + &table(["Name", "Type", "Meaning"], rows);
    check("docs/reference/metrics.md", &text);
}

/// Templates cannot read the chart's own values file, and need it to fill in a key that was given no value.
#[test]
fn the_charts_defaults() {
    let values =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/charts/trellis/values.yaml")).unwrap();
    let yaml = crate::base::yaml::to_yaml(&serde_saphyr::from_str(&values).unwrap());
    check(
        "charts/trellis/files/defaults.yaml",
        &format!("# Generated from values.yaml. Do not edit.\n{yaml}"),
    );
}

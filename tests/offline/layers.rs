//! Holds `src/` to the layers of `docs/concepts/architecture.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex::Regex;

const CORE: [&str; 6] = ["base", "schema", "cel", "model", "builtin", "definitions"];
/// Each layer, and those that it may import. It stands after all of them, so there can be no circle.
const LAYERS: [(&str, &[&str]); 11] = [
    ("telemetry", &[]),
    ("base", &[]),
    ("schema", &["base"]),
    ("cel", &["base"]),
    ("model", &["base"]),
    ("builtin", &["base", "schema", "model"]),
    ("definitions", &["base", "cel", "model"]),
    ("cluster", &["telemetry", "base"]),
    ("runtime", &["telemetry", "base", "model", "cluster"]),
    ("config", &["base", "schema", "cel", "model", "builtin", "definitions", "runtime"]),
    (
        "cli",
        &[
            "telemetry",
            "base",
            "schema",
            "cel",
            "model",
            "builtin",
            "definitions",
            "cluster",
            "runtime",
            "config",
        ],
    ),
];

struct Source {
    /// Below `src/`.
    path: String,
    text: String,
}

impl Source {
    fn layer(&self) -> &str {
        self.path.split('/').next().unwrap()
    }

    /// Without comments, and without the tests at its end.
    fn code(&self) -> String {
        let product = self.text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        product.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
    }
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: std::path::PathBuf| Source {
        path: file.strip_prefix(&root).unwrap().display().to_string(),
        text: fs::read_to_string(&file).unwrap(),
    };
    let sources: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|end| end == "rs")).map(read).collect();
    assert!(sources.len() > 100);
    sources
}

/// What follows `crate::`, or enough `super::` to leave the layer. `depth` is the module's below its layer.
fn imported_layers(text: &str, depth: usize) -> BTreeSet<String> {
    let root = Regex::new(&format!(r"\bcrate::|(super::){{{},}}", depth + 1)).unwrap();
    let mut layers = BTreeSet::new();
    for rest in root.find_iter(text).map(|found| &text[found.end()..]) {
        let word = |text: &str| {
            text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect::<String>()
        };
        layers.insert(word(rest));
        let mut nesting = 0;
        for (at, c) in rest.char_indices() {
            nesting += i32::from(c == '{') - i32::from(c == '}');
            match c {
                _ if nesting == 0 => break,
                '{' | ',' if nesting == 1 => drop(layers.insert(word(&rest[at + 1..]))),
                _ => {}
            }
        }
    }
    layers.retain(|name| LAYERS.iter().any(|(layer, _)| layer == name));
    layers
}

#[test]
fn every_form_of_import_is_seen() {
    let text = "use crate::{base::{cli, A}, model};\nfn f() { crate::cel::g(); super::config::h(); super::super::runtime::i() }";
    assert_eq!(imported_layers(text, 1), ["base", "cel", "model", "runtime"].map(String::from).into());
}

#[test]
fn each_layer_imports_only_what_the_table_allows() {
    for (place, (layer, allowed)) in LAYERS.iter().enumerate() {
        let is_earlier = |other: &&str| LAYERS[..place].iter().any(|(earlier, _)| earlier == other);
        assert!(allowed.iter().all(is_earlier), "{layer} could be part of a circle");
    }
    let table = BTreeMap::from(LAYERS);
    for source in sources() {
        let allowed = table.get(source.layer()).unwrap_or_else(|| panic!("{} is in no layer", source.path));
        let depth = source.path.trim_end_matches("/mod.rs").matches('/').count();
        for imported in imported_layers(&source.text, depth) {
            assert!(
                imported == source.layer() || allowed.contains(&&*imported),
                "{} imports {imported}",
                source.path
            );
        }
    }
}

fn assert_none(pattern: &str, texts: impl Iterator<Item = (String, String)>) {
    let pattern = Regex::new(pattern).unwrap();
    let found: Vec<_> =
        texts.filter_map(|(path, text)| Some(format!("{path}: {}", pattern.find(&text)?.as_str()))).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_core_has_no_io_clock_or_async() {
    let core = sources().into_iter().filter(|source| CORE.contains(&source.layer()));
    let impure =
        r"\basync\b|\btokio\b|\btracing\b|::now\(|\b(fs|env|process)::|\bio::|Socket|TcpStream|println!";
    assert_none(impure, core.map(|source| (source.path.clone(), source.code())));
}

#[test]
fn generic_code_names_no_built_in_kind() {
    let generic =
        sources().into_iter().filter(|source| !["builtin", "config", "cli"].contains(&source.layer()));
    assert_none("(?i)gardener|kubexcloud|cilium", generic.map(|source| (source.path, source.text)));
}

#[test]
fn only_the_executor_writes_companions() {
    // These write the parent, an Event, an input or a certificate.
    let others = [
        "reconcile/pass.rs",
        "reconcile/status.rs",
        "admission/validate.rs",
        "admission/prepare.rs",
        "reconcile/events.rs",
        "singletons.rs",
        "certs/",
    ];
    let may_write = |path: &str| {
        others.iter().chain(&["executor.rs"]).any(|file| path.starts_with(&format!("runtime/{file}")))
    };
    let runtime =
        sources().into_iter().filter(|source| source.layer() == "runtime" && !may_write(&source.path));
    let write = r"\bapi\s*(\.\w+\(\)\s*)*\.(create|apply|replace|merge|merge_derived|merge_status|delete)\(";
    assert_none(write, runtime.map(|source| (source.path.clone(), source.code())));
}

//! Files that are made from the code. Their tests fail on drift, and rewrite them when
//! `UPDATE_GENERATED=1` is set.

mod chart;
mod crds;
mod reference;

use std::{fs, path::Path};

pub fn check(path_in_repo: &str, content: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path_in_repo);
    if std::env::var("UPDATE_GENERATED").is_ok_and(|value| value == "1") {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    } else {
        let found = fs::read_to_string(path).unwrap_or_default();
        assert!(
            found == content,
            "{path_in_repo} is out of date: run UPDATE_GENERATED=1 cargo test --lib generated"
        );
    }
}

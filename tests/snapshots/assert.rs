//! Output that others rely on, held against a file. `make generate` rewrites the files.

use std::{fs, path::Path};

#[track_caller]
pub fn assert_snapshot(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(name);
    if std::env::var("UPDATE_GENERATED").is_ok_and(|value| value == "1") {
        return fs::write(path, actual).unwrap();
    }
    let expected = fs::read_to_string(path).unwrap();
    let difference = expected.lines().zip(actual.lines()).find(|(expected, actual)| expected != actual);
    assert!(
        expected == actual,
        "{name} differs, first at {difference:#?}. If that is meant, run `make generate`"
    );
}

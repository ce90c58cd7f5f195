//! Tells the tests whether upstream's data lies beside the checkout, so that those which need it are
//! reported as ignored where it does not.

const UPSTREAM: &str = "../shared/upstream/examples";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_upstream_data)");
    // Naming a path that does not exist would have every build start anew.
    if std::path::Path::new(UPSTREAM).is_dir() {
        println!("cargo::rustc-cfg=has_upstream_data");
        println!("cargo::rerun-if-changed={UPSTREAM}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}

//! The Java programs in `bench/peers`, which Weir's results and speed are compared with.

use std::path::Path;
use std::process::Command;

const BUILT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../bench/peers/target");

/// The command for one of them, which still lacks its arguments.
pub fn peer(class: &str, java_options: &[&str]) -> Command {
    assert!(Path::new(BUILT).join("dependency").exists(), "the peers are not built: use `cargo xtask`");
    let mut java = Command::new("java");
    java.args(java_options);
    java.args(["-cp", &format!("{BUILT}/classes:{BUILT}/dependency/*"), &format!("weir.peers.{class}")]);
    java
}

//! The Java programs under `bench/`, which Weir's results and speed are compared with.

use std::path::Path;
use std::process::Command;

/// The command for one of them, which still lacks its arguments.
pub fn peer(class: &str, java_options: &[&str]) -> Command {
    // Flink needs an older Kafka client, and so a class path of its own.
    let project = if class.starts_with("Flink") { "flink" } else { "peers" };
    let built = format!("{}/../bench/{project}/target", env!("CARGO_MANIFEST_DIR"));
    assert!(Path::new(&built).join("dependency").exists(), "the peers are not built: use `cargo xtask`");
    let mut java = Command::new("java");
    java.args(java_options);
    java.args(["-cp", &format!("{built}/classes:{built}/dependency/*"), &format!("weir.peers.{class}")]);
    java
}

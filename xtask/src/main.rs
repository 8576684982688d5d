//! `cargo xtask`: each task installs what it needs and is missing, and then does its work.

mod dist;
mod setup;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::Parser;
use setup::{BROKER, BROWSER, BUILD, CURL, DATABASES, PEERS, PYTHON, SEARCHERS};
use xshell::{Cmd, Shell, cmd};

const JAVA_PROJECTS: [&str; 2] = ["peers", "flink"];
const WASM: &str = "wasm32-unknown-unknown";

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build Weir and run `weir demo` with the given arguments
    Demo(Rest),
    /// Check formatting, lint, and run every test; arguments go to the test runner
    Test {
        /// Run the brokers in this version, such as 3.9
        #[arg(long, value_name = "VERSION")]
        kafka: Option<String>,
        #[command(flatten)]
        rest: Rest,
    },
    /// Build target/release/weir, with the dashboard inside
    Build,
    /// Build a release archive for this kind of machine, in target/dist
    Dist,
    /// Measure speed and memory; `-- --help` lists the options
    Bench(Rest),
    /// Serve the dashboard with Trunk, rebuilding it on each change, in front of a running Weir
    Dev(Rest),
}

#[derive(clap::Args)]
struct Rest {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

fn main() -> Result<()> {
    let (task, sh) = (Task::parse(), Shell::new()?);
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let build = || cmd!(sh, "cargo build --locked --release --package weir").run();
    let maven = |project: &str| {
        cmd!(
            sh,
            "mvn --batch-mode --quiet --file bench/{project}/pom.xml compile dependency:copy-dependencies"
        )
    };
    match task {
        Task::Demo(Rest { arguments }) => {
            setup::ensure(&sh, &[BUILD, BROKER])?;
            // From the caller's folder, which is what relative paths in the arguments mean.
            let manifest = sh.current_dir().join("Cargo.toml");
            sh.change_dir(std::env::current_dir()?);
            hand_over(cmd!(
                sh,
                "cargo run --locked --release --manifest-path {manifest} -- demo {arguments...}"
            ))
        }
        Task::Test { kafka, rest: Rest { arguments } } => {
            setup::ensure(&sh, &[BUILD, BROKER, BROWSER, DATABASES, PEERS, PYTHON, CURL])?;
            kafka.iter().for_each(|version| sh.set_var("WEIR_KAFKA_VERSION", version));
            setup::linters(&sh)?;
            cmd!(sh, "cargo fmt --all --check").run()?;
            cmd!(sh, "cargo clippy --locked --workspace --all-targets -- -D warnings").run()?;
            cmd!(sh, "cargo clippy --locked --package weir-frontend --target {WASM} -- -D warnings").run()?;
            JAVA_PROJECTS.into_iter().try_for_each(|project| maven(project).run())?;
            python(&sh)?;
            // The brokers live for seconds, so the optimising compiler's time would never be paid back.
            sh.set_var("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1");
            // Not one for each core: each test with a broker starts a JVM of its own, and mostly waits.
            Ok(cmd!(sh, "cargo test --locked --workspace -- --test-threads 3 {arguments...}").run()?)
        }
        Task::Build => {
            setup::ensure(&sh, &[BUILD])?;
            Ok(build()?)
        }
        Task::Dist => {
            setup::ensure(&sh, &[BUILD])?;
            build()?;
            dist::pack(&sh).map(|archive| println!("{}", archive.display()))
        }
        Task::Bench(Rest { arguments }) => {
            setup::ensure(&sh, &[BUILD, BROKER, BROWSER, DATABASES, PEERS, SEARCHERS])?;
            JAVA_PROJECTS.into_iter().try_for_each(|project| maven(project).run())?;
            build()?;
            hand_over(cmd!(sh, "cargo run --locked --release --package weir-bench -- {arguments...}"))
        }
        Task::Dev(Rest { arguments }) => {
            setup::ensure(&sh, &[BUILD])?;
            setup::trunk(&sh)?;
            hand_over(cmd!(sh, "trunk serve --offline {arguments...}"))
        }
    }
}

/// Installs the third-party client that a test runs, and lints the script that drives it.
fn python(sh: &Shell) -> Result<()> {
    let (venv, script) = ("target/python", "backend/tests/system/gateway/python");
    if !sh.path_exists(format!("{venv}/bin/pip")) {
        cmd!(sh, "python3 -m venv --clear {venv}").run()?;
    }
    cmd!(
        sh,
        "{venv}/bin/pip install --quiet --disable-pip-version-check --requirement {script}/requirements.txt"
    )
    .run()?;
    cmd!(sh, "{venv}/bin/ruff check --no-cache {script}").run()?;
    Ok(cmd!(sh, "{venv}/bin/ruff format --no-cache --check {script}").run()?)
}

/// Replaces this process, so that Ctrl-C and the exit status are the command's own.
fn hand_over(command: Cmd<'_>) -> Result<()> {
    Err(Command::from(command).exec().into())
}

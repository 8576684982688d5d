//! Finds out what is missing from this machine, and installs it.

use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, ensure as check};
use xshell::{Cmd, Shell, cmd};

use crate::WASM;

const JAVA_VERSION_MIN: u32 = 17;
const TRUNK_VERSION: &str = "0.21.14";

/// Something that a task needs from the system's package manager.
pub struct Need {
    name: &'static str,
    is_met: fn(&Shell) -> bool,
    /// For each of [`MANAGERS`]. Of `a|b`, apt gets the first that it knows.
    packages: [&'static str; 3],
}

const MANAGERS: [&str; 3] = ["apt-get", "dnf", "brew"];

pub const BUILD: &[Need] = &[
    Need {
        name: "C build tools",
        is_met: |_| ["cc", "c++", "make"].into_iter().all(on_path),
        packages: ["build-essential", "gcc gcc-c++ make which", "make"],
    },
    Need {
        name: "Perl, to build OpenSSL",
        is_met: |sh| succeeds(cmd!(sh, "perl -MFindBin -MIPC::Cmd -MTime::Piece -e 1")),
        packages: ["perl"; 3],
    },
];

pub const CURL: &[Need] = &[Need {
    name: "curl and openssl",
    is_met: |_| ["curl", "openssl"].into_iter().all(on_path),
    packages: ["curl openssl"; 3],
}];

pub const BROKER: &[Need] = &[
    Need {
        name: "Java 17 or later",
        is_met: |sh| java_version(sh) >= Some(JAVA_VERSION_MIN),
        packages: [
            "openjdk-21-jre-headless|openjdk-17-jre-headless|default-jre-headless",
            "java-latest-openjdk-headless",
            "temurin",
        ],
    },
    Need { name: "Maven", is_met: |_| on_path("mvn"), packages: ["maven"; 3] },
];

pub const PEERS: &[Need] = &[Need {
    name: "a Java compiler",
    is_met: |sh| succeeds(cmd!(sh, "javac -version")),
    packages: [
        "openjdk-21-jdk-headless|openjdk-17-jdk-headless|default-jdk-headless",
        "java-latest-openjdk-devel",
        "temurin",
    ],
}];

pub const DATABASES: &[Need] = &[
    Need {
        name: "PostgreSQL",
        is_met: |sh| {
            on_path("initdb")
                || sh
                    .read_dir("/usr/lib/postgresql")
                    .is_ok_and(|all| all.iter().any(|one| one.join("bin/initdb").exists()))
        },
        packages: ["postgresql", "postgresql-server", "postgresql"],
    },
    Need {
        name: "MariaDB",
        is_met: |_| ["mariadb-install-db", "mariadb-dump"].into_iter().all(on_path),
        packages: ["mariadb-server-core mariadb-client", "mariadb-server", "mariadb"],
    },
];

pub const SEARCHERS: &[Need] = &[Need {
    name: "kcat and jq",
    is_met: |_| ["kcat", "jq"].into_iter().all(on_path),
    packages: ["kcat jq"; 3],
}];

pub const PYTHON: &[Need] = &[Need {
    name: "Python 3 with venv",
    is_met: |sh| succeeds(cmd!(sh, "python3 -c 'import ensurepip, venv'")),
    packages: ["python3-venv", "python3", "python"],
}];

pub const BROWSER: &[Need] = &[Need {
    name: "Chromium and its driver",
    // Run, and not just looked for: on Ubuntu it is a wrapper that is there even when the browser is not.
    is_met: |sh| {
        succeeds(cmd!(sh, "chromedriver --version"))
            && (cfg!(target_os = "macos") || ["chromium", "chromium-browser"].into_iter().any(on_path))
    },
    packages: ["chromium chromium-driver", "chromium chromedriver", "google-chrome chromedriver"],
}];

fn on_path(program: &str) -> bool {
    which::which(program).is_ok()
}

fn succeeds(command: Cmd<'_>) -> bool {
    command.quiet().ignore_stderr().read().is_ok()
}

fn java_version(sh: &Shell) -> Option<u32> {
    // `openjdk version "17.0.15"`. Java 8 calls itself 1.8, which is rightly too little.
    let said = cmd!(sh, "java -version").quiet().read_stderr().ok()?;
    said.split("version \"").nth(1)?.split(['.', '"', '-']).next()?.parse().ok()
}

/// Meets the needs, and adds Rust's WebAssembly target.
pub fn ensure(sh: &Shell, needs: &[&[Need]]) -> Result<()> {
    let target = sh.current_dir().join(sh.var_os("CARGO_TARGET_DIR").unwrap_or_default());
    check!(
        !target.to_string_lossy().contains(' '),
        "librdkafka cannot be built under a path with a space; set CARGO_TARGET_DIR to one without"
    );
    let missing = || needs.iter().copied().flatten().filter(|need| !(need.is_met)(sh)).collect::<Vec<_>>();
    let wanted = missing();
    if !wanted.is_empty() {
        install(sh, &wanted)?;
        let left = missing();
        check!(left.is_empty(), "still missing after the installation: {}", names(&left));
    }
    let libraries = cmd!(sh, "rustc --print target-libdir --target {WASM}").quiet().read()?;
    if !sh.path_exists(libraries) {
        cmd!(sh, "rustup target add {WASM}")
            .run()
            .context("the dashboard needs Rust's WebAssembly target")?;
    }
    Ok(())
}

fn names(needs: &[&Need]) -> String {
    needs.iter().map(|need| need.name).collect::<Vec<_>>().join(", ")
}

fn install(sh: &Shell, needs: &[&Need]) -> Result<()> {
    let by_hand = || format!("install {}, and run this again", names(needs));
    let index = MANAGERS.into_iter().position(on_path).with_context(by_hand)?;
    let manager = MANAGERS[index];

    eprintln!("Missing: {}", names(needs));
    if stdin().is_terminal() {
        eprint!("Install with {manager}? [Y/n] ");
        let mut answer = String::new();
        let answered = stdin().read_line(&mut answer)? > 0;
        check!(answered && ["", "y", "yes"].contains(&answer.trim().to_lowercase().as_str()), by_hand());
    }
    let packages = needs.iter().flat_map(|need| need.packages[index].split(' '));
    if manager == "brew" {
        return cmd!(sh, "brew install {packages...}").run().with_context(by_hand);
    }
    let runner = if cmd!(sh, "id -u").quiet().read()? == "0" { "env" } else { "sudo" };
    if manager == "apt-get" {
        cmd!(sh, "{runner} apt-get update").run().with_context(by_hand)?;
    }
    let known = |name: &&str| succeeds(cmd!(sh, "apt-cache show {name}"));
    let packages = packages.map(|names| names.split('|').find(known).unwrap_or(names));
    cmd!(sh, "{runner} DEBIAN_FRONTEND=noninteractive {manager} install -y {packages...}")
        .run()
        .with_context(by_hand)
}

pub fn linters(sh: &Shell) -> Result<()> {
    for (command, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !succeeds(cmd!(sh, "cargo {command} --version")) {
            cmd!(sh, "rustup component add {component}").run()?;
        }
    }
    Ok(())
}

/// Trunk and wasm-bindgen, which only `trunk serve` needs. What is missing goes under `target/`, so that no
/// version that another project relies on is replaced.
pub fn trunk(sh: &Shell) -> Result<()> {
    let root = sh.current_dir().join("target/tools");
    let path = std::env::split_paths(&sh.var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    sh.set_var("PATH", std::env::join_paths([root.join("bin")].into_iter().chain(path))?);
    let version = |program| cmd!(sh, "{program} --version").quiet().read().ok();

    if version("trunk").is_none() {
        cmd!(sh, "cargo install --locked --root {root} trunk@{TRUNK_VERSION}").run()?;
    }
    // The tool must be of exactly the library's version.
    let library = cmd!(sh, "cargo pkgid wasm-bindgen").quiet().read()?;
    let (_, wanted) = library.rsplit_once('@').context("Cargo.lock has no version of wasm-bindgen")?;
    if version("wasm-bindgen").is_none_or(|said| said.split(' ').nth(1) != Some(wanted)) {
        cmd!(sh, "cargo install --locked --root {root} wasm-bindgen-cli@{wanted}").run()?;
    }
    Ok(())
}

//! Compiles the dashboard to WebAssembly and lays its files out for the binary to include.
//!
//! It needs Cargo and the wasm target and nothing else, so that `cargo install` works.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use brotli::enc::BrotliEncoderParams;
use flate2::Compression;
use flate2::write::GzEncoder;

const TARGET: &str = "wasm32-unknown-unknown";

/// What takes the place of the lines in `index.html` that are meant for Trunk.
const LINKS: &str = r#"    <link rel="icon" href="ui/icon.svg">
    <link rel="stylesheet" href="ui/style.css">
    <link rel="modulepreload" href="ui/weir.js">
    <link rel="preload" href="ui/weir_bg.wasm" as="fetch" type="application/wasm" crossorigin>
    <script type="module" src="ui/start.js"></script>
  </head>"#;

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for input in ["frontend", "shared", "index.html", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let wasm = compile(&root, &out)?;
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(wasm).web(true)?.out_name("weir").typescript(false).remove_name_section(true);
    bindgen.omit_default_module_path(false).generate(&out)?;

    let page = fs::read_to_string(root.join("index.html"))?;
    let page: Vec<_> = page.lines().filter(|line| !line.contains("data-trunk")).collect();
    let assets = root.join("frontend/assets");
    let files = [
        ("index.html", page.join("\n").replace("  </head>", LINKS).into_bytes()),
        ("style.css", fs::read(assets.join("style.css"))?),
        ("icon.svg", fs::read(assets.join("icon.svg"))?),
        ("start.js", b"import start from './weir.js';\nstart();\n".to_vec()),
        ("weir.js", fs::read(out.join("weir.js"))?),
        ("weir_bg.wasm", fs::read(out.join("weir_bg.wasm"))?),
    ];
    // The greatest effort saves a tenth, and takes too long for every debug build.
    let quality = if env::var("PROFILE")? == "release" { 11 } else { 1 };
    let (mut hash, effort) = (DefaultHasher::new(), BrotliEncoderParams { quality, ..Default::default() });
    for (name, bytes) in files {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(&bytes)?;
        fs::write(out.join(format!("{name}.gz")), gzip.finish()?)?;
        let mut brotli = Vec::new();
        brotli::BrotliCompress(&mut &bytes[..], &mut brotli, &effort)?;
        fs::write(out.join(format!("{name}.br")), brotli)?;
        fs::write(out.join(name), &bytes)?;
        bytes.hash(&mut hash);
    }
    println!("cargo::rustc-env=WEIR_DASHBOARD_HASH={:x}", hash.finish());
    Ok(())
}

fn compile(root: &Path, out: &Path) -> Result<PathBuf> {
    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir(),
        "Weir's dashboard needs Rust's WebAssembly target. Install it with: rustup target add {TARGET}"
    );
    // Beside the profiles' folders, so that debug, release and lint builds share one compilation. The outer build
    // holds the lock on its own folder.
    let profile = out.ancestors().find(|folder| folder.ends_with("build")).and_then(Path::parent);
    let target_dir = profile.and_then(Path::parent).unwrap_or(out).join("dashboard");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--locked", "--package", "weir-frontend", "--profile", "wasm"]);
    cargo.args(["--target", TARGET, "--target-dir"]).arg(&target_dir);
    // Views without their types take an eighth less. This also displaces the flags for the server's processor.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1ferase_components");
    // Clippy stands in for the compiler in the server's build only.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    ensure!(cargo.status().context("cannot run Cargo")?.success(), "the dashboard did not compile");
    Ok(target_dir.join(TARGET).join("wasm/weir-frontend.wasm"))
}

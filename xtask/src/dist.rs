//! The release archive: the binary, the manual, and what an installation needs beside them.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

const COMPLETIONS: [(&str, &str); 3] = [("bash", "weir.bash"), ("fish", "weir.fish"), ("zsh", "_weir")];

pub fn pack(sh: &Shell) -> Result<PathBuf> {
    let target = sh.current_dir().join(sh.var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()));
    let name = format!(
        "weir-{}-{}",
        env!("CARGO_PKG_VERSION"),
        cmd!(sh, "rustc --print host-tuple").quiet().read()?
    );
    let (dist, weir) = (target.join("dist"), target.join("release/weir"));
    let (folder, archive) = (dist.join(&name), dist.join(format!("{name}.tar.gz")));
    sh.remove_path(&folder)?;
    sh.create_dir(&folder)?;
    cmd!(sh, "cp -R {weir} README.md CHANGELOG.md docs deploy {folder}").quiet().run()?;
    for (shell, file) in COMPLETIONS {
        sh.write_file(
            folder.join("completions").join(file),
            cmd!(sh, "{weir} completions {shell}").quiet().read()?,
        )?;
    }
    // Whatever the builder's umask is, and under no user's name.
    cmd!(sh, "chmod -R u=rwX,go=rX {folder}").quiet().run()?;
    let owner = if cfg!(target_os = "macos") { ["--uid=0", "--gid=0"] } else { ["--owner=0", "--group=0"] };
    cmd!(sh, "tar --create --gzip --numeric-owner {owner...} --file {archive} --directory {dist} {name}")
        .quiet()
        .run()?;
    sh.remove_path(&folder)?;
    Ok(archive)
}

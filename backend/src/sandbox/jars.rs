//! Apache Kafka's jars, fetched once for each user with Maven.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::run;

/// The release that stands for each series. The first is the default.
const RELEASES: [&str; 2] = ["4.4.0", "3.9.1"];
const VARIABLE: &str = "WEIR_KAFKA_VERSION";

/// The release that the environment asks for.
pub fn version() -> Result<String> {
    release(&std::env::var(VARIABLE).unwrap_or_default())
}

fn release(wanted: &str) -> Result<String> {
    let wanted = wanted.trim();
    let is_whole = wanted.split('.').map(|number| number.parse::<u8>().is_ok()).eq([true; 3]);
    let is_meant = |release: &&str| wanted.is_empty() || release.starts_with(&format!("{wanted}."));
    let found = if is_whole { Some(wanted) } else { RELEASES.into_iter().find(is_meant) };
    found
        .map(String::from)
        .with_context(|| format!("{VARIABLE}={wanted}: give 3.9, or a whole version such as 4.1.0"))
}

/// The folder of jars, which is complete if it exists.
pub fn fetch(version: &str, progress: &dyn Fn(&str)) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no home directory to keep Kafka's jars in")?.join("weir");
    let jars = cache.join(format!("kafka-{version}"));
    fs::create_dir_all(&cache)?;
    let lock = fs::File::create(cache.join("fetch.lock"))?;
    lock.lock()?;
    if jars.is_dir() {
        return Ok(jars);
    }
    progress(&format!("Fetching Apache Kafka {version} with Maven (about 55 MB, once)"));
    let scratch = tempfile::tempdir_in(&cache)?;
    fs::write(scratch.path().join("pom.xml"), include_str!("pom.xml"))?;
    let mut maven = Command::new("mvn");
    maven.current_dir(&scratch).args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
    maven.args([
        "-DoutputDirectory=jars",
        "-DincludeScope=runtime",
        "-DexcludeArtifactIds=slf4j-reload4j", // Kafka 3 brings this second logger, without the library behind it.
        &format!("-Dkafka.version={version}"),
    ]);
    run(&mut maven)?;
    fs::rename(scratch.path().join("jars"), &jars)?;
    Ok(jars)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_stands_for_its_pinned_release() {
        assert_eq!(
            ["", "3.9", " 3 ", "4.1.0"].map(|wanted| release(wanted).unwrap()),
            ["4.4.0", "3.9.1", "3.9.1", "4.1.0"]
        );
        assert!(["3.8", "latest", "../3.9.1"].iter().all(|wanted| release(wanted).is_err()));
    }
}

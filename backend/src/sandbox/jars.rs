//! Apache Kafka's jars, fetched once for each user with Maven.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::run;

pub const KAFKA_VERSION: &str = "4.4.0";

/// The folder of jars, which is complete if it exists.
pub fn fetch(progress: &dyn Fn(&str)) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no home directory to keep Kafka's jars in")?.join("weir");
    let jars = cache.join(format!("kafka-{KAFKA_VERSION}"));
    fs::create_dir_all(&cache)?;
    let lock = fs::File::create(cache.join("fetch.lock"))?;
    lock.lock()?;
    if jars.is_dir() {
        return Ok(jars);
    }
    progress(&format!("Fetching Apache Kafka {KAFKA_VERSION} with Maven (about 55 MB, once)"));
    let scratch = tempfile::tempdir_in(&cache)?;
    fs::write(scratch.path().join("pom.xml"), include_str!("pom.xml"))?;
    let mut maven = Command::new("mvn");
    maven.current_dir(&scratch).args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
    maven.args([
        "-DoutputDirectory=jars",
        "-DincludeScope=runtime",
        &format!("-Dkafka.version={KAFKA_VERSION}"),
    ]);
    run(&mut maven)?;
    fs::rename(scratch.path().join("jars"), &jars)?;
    Ok(jars)
}

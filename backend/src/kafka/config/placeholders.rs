//! Kafka's placeholders for values that are kept elsewhere: `${env:NAME}`, `${file:PATH:KEY}` and `${dir:PATH:FILE}`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::file;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}").expect("a valid pattern"));

const ENVIRONMENT: &str = "EnvVarConfigProvider";
const FILE: &str = "FileConfigProvider";
const DIRECTORY: &str = "DirectoryConfigProvider";

/// Each provider's class, without its package, by the name that placeholders call it.
pub struct Providers(BTreeMap<String, String>);

impl Providers {
    pub fn is_declared_by(property: &str) -> bool {
        property == "config.providers" || alias_in(property).is_some()
    }

    /// The usual names need no declaration.
    pub fn new(declarations: impl Iterator<Item = (String, String)>) -> Self {
        let usual = [("env", ENVIRONMENT), ("file", FILE), ("dir", DIRECTORY), ("directory", DIRECTORY)];
        let declared = declarations.filter_map(|(property, class)| {
            Some((alias_in(&property)?.into(), class.rsplit('.').next()?.into()))
        });
        Self(usual.map(|(alias, class)| (alias.into(), class.into())).into_iter().chain(declared).collect())
    }

    pub fn expand(&self, text: &str) -> Result<String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(text) {
            // As in Kafka, what names no provider is ordinary text. It may be a password.
            let Some(class) = self.0.get(&found[1]) else { continue };
            let (whole, path) = (found.get_match(), found.get(2).map(|path| Path::new(path.as_str())));
            // What follows a second colon may be meant as a default, and so be the secret itself.
            ensure!(class != ENVIRONMENT || path.is_none(), "write ${{env:NAME}}; it takes no default");
            expanded += &text[done..whole.start()];
            expanded += look_up(class, path, &found[3]).with_context(|| whole.as_str().to_owned())?.trim();
            done = whole.end();
        }
        Ok(expanded + &text[done..])
    }
}

fn alias_in(property: &str) -> Option<&str> {
    property.strip_prefix("config.providers.")?.strip_suffix(".class")
}

fn look_up(class: &str, path: Option<&Path>, key: &str) -> Result<String> {
    match (class, path) {
        // The error would repeat a value that is not Unicode.
        (ENVIRONMENT, _) => std::env::var(key).ok().context("that variable is not set"),
        (FILE, Some(path)) => {
            let line = file::read(path)?.into_iter().rfind(|line| line.name == key);
            Ok(line.context("that file has no such property")?.value)
        }
        (DIRECTORY, Some(path)) => std::fs::read_to_string(path.join(key)).context("cannot read that file"),
        (FILE | DIRECTORY, None) => {
            bail!(
                "write ${{file:PATH:KEY}} for a property in a file, or ${{dir:FOLDER:FILE}} for a whole file"
            )
        }
        _ => bail!("Weir cannot run the Java class {class}; use ${{env:…}}, ${{file:…}} or ${{dir:…}}"),
    }
}

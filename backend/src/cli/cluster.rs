//! The options that say how to reach a cluster.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use crate::kafka::{Configured, Settings, configure};

const WANTS_TLS: &str = "SSL://";

#[derive(Args)]
pub struct ClientOptions {
    /// A Kafka client's .properties file, in Java's spelling or librdkafka's: brokers, TLS and SASL
    #[arg(long, env = "WEIR_CLIENT_CONFIG", value_name = "FILE")]
    client_config: Option<PathBuf>,
    /// A client property, which wins over that file. May be repeated; in the variable, one to a line
    #[arg(
        short = 'X',
        env = "WEIR_X",
        value_name = "PROPERTY=VALUE",
        value_delimiter = '\n',
        hide_env_values = true
    )]
    properties: Vec<String>,
}

impl ClientOptions {
    /// For the user's own cluster: at `brokers`, or else where the file says.
    pub fn for_cluster(&self, brokers: Option<&str>) -> Result<Settings> {
        let Configured { settings, brokers: in_file, warning } =
            configure(self.client_config.as_deref(), self.pairs()?)?;
        let brokers: String = match (brokers, in_file) {
            (Some(given), _) => given.into(),
            (None, Some(in_file)) => {
                parse_brokers(&in_file).map_err(|cause| anyhow!("bootstrap.servers: {cause}"))?
            }
            (None, None) => {
                anyhow::bail!("give --brokers, or a --client-config file that has bootstrap.servers")
            }
        };
        warning.iter().for_each(|warning| tracing::warn!("{warning}"));
        ensure!(
            settings.has_tls() || !brokers.contains(WANTS_TLS),
            "a broker's address asks for TLS, and security.protocol does not; set that to SSL or SASL_SSL"
        );
        Ok(settings.at(&brokers.replace(WANTS_TLS, "")))
    }

    /// For the private Kafka, whose address is not known yet. The file is about another cluster, and is not read.
    pub fn for_sandbox(&self) -> Result<Settings> {
        let Configured { settings, warning, .. } = configure(None, self.pairs()?)?;
        if let Some(file) = &self.client_config {
            tracing::warn!(
                "{} is not used: without --brokers, the demo runs on a private Kafka",
                file.display()
            );
        }
        warning.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(settings)
    }

    fn pairs(&self) -> Result<Vec<(String, String)>> {
        let pair = |argument: &String| {
            // The argument is not quoted: without its name, it may be a bare password, or a line of a key.
            let pair =
                argument.split_once('=').filter(|(name, _)| !name.contains(|c: char| c.is_uppercase()));
            let (name, value) =
                pair.context("-X takes PROPERTY=VALUE on one line, with the property in lower case")?;
            Ok((name.trim().into(), value.trim().into()))
        };
        self.properties.iter().filter(|argument| !argument.trim().is_empty()).map(pair).collect()
    }
}

/// To `HOST:PORT,HOST:PORT`, with [`WANTS_TLS`] before one that was given so.
pub fn parse_brokers(text: &str) -> Result<String, String> {
    let mut hosts = Vec::new();
    for given in
        text.split(|c: char| c == ',' || c == ';' || c.is_whitespace()).filter(|given| !given.is_empty())
    {
        // Java passes over a listener's name, as in `SASL_SSL://kafka:9092`.
        let host = given.split_once("://").map_or(given, |(_, host)| host).trim_end_matches('/');
        if host.contains('@') {
            return Err("a broker's address has no user or password; those go in --client-config".into());
        }
        let port =
            host.rsplit_once(':').filter(|_| !host.ends_with(']')).map(|(_, port)| port.parse::<u16>());
        if host.is_empty() || host.contains(['/', '"', '\'']) || matches!(port, Some(Ok(0) | Err(_))) {
            return Err(format!("`{given}` is not HOST:PORT"));
        }
        hosts.push([if given.to_uppercase().contains(WANTS_TLS) { WANTS_TLS } else { "" }, host].concat());
    }
    if hosts.is_empty() { Err("give at least one HOST:PORT".into()) } else { Ok(hosts.join(",")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_own_cluster_gets_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = "bootstrap.servers=a:1, b:2\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n";
        std::fs::write(&file, format!("{lines}sasl.username=u\nsasl.password=p")).unwrap();
        let mut options = ClientOptions { client_config: Some(file.path().into()), properties: Vec::new() };
        let brokers = |options: &ClientOptions, given| {
            options.for_cluster(given).map(|found| found.brokers().to_owned())
        };
        assert_eq!([None, Some("c:3")].map(|given| brokers(&options, given).unwrap()), ["a:1,b:2", "c:3"]);
        let has_login = |settings: Settings| format!("{settings:?}").contains("sasl.password");
        assert!(has_login(options.for_cluster(None).unwrap()) && !has_login(options.for_sandbox().unwrap()));
        options.client_config = None;
        assert!(brokers(&options, None).unwrap_err().to_string().starts_with("give --brokers"));
    }

    #[test]
    fn brokers_are_taken_as_they_are_handed_out() {
        assert_eq!(
            parse_brokers(" SASL_SSL://a:9092/, b;[::1]:9093\t[::1],").unwrap(),
            "SSL://a:9092,b,[::1]:9093,[::1]"
        );
        for wrong in ["", "a:90920", "a:", "a:1/path", "\"a:1\"", "me:hunter2@a:1"] {
            assert!(!parse_brokers(wrong).unwrap_err().contains("hunter2"), "{wrong}");
        }
    }
}

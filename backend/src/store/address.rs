//! Which database to use, as `--database` gives it.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use super::engine::mysql::Mysql;
use super::engine::postgres::Postgres;
use super::engine::sqlite::Sqlite;
use super::engine::{Access, Connection};

/// The driver passes over an option that it does not know, and `useSSL=true` must not come to nothing.
const OPTIONS: [&str; 4] = ["sslmode", "ssl-ca", "sslcert", "sslkey"];
const MYSQL_OPTIONS: [&str; 4] = ["ssl-mode", "ssl-cert", "ssl-key", "socket"];
const POSTGRES_OPTIONS: [&str; 8] =
    ["sslrootcert", "host", "port", "dbname", "user", "password", "application_name", "options"];

/// It is shown without its password, and so are its errors.
pub enum Address {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
    Mysql(Box<MySqlConnectOptions>),
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let Some((scheme, rest)) = text.split_once(':') else {
            ensure!(
                !text.is_empty() && !text.contains('='),
                "give a URL such as postgres://weir@db/weir, or a file"
            );
            return Ok(Self::Sqlite(text.into()));
        };
        match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => {
                let path = rest.strip_prefix("//").unwrap_or(rest);
                let is_file = !path.is_empty() && !path.contains('?') && path != ":memory:";
                ensure!(
                    is_file,
                    "give a file with no options after it, such as sqlite:/var/lib/weir/weir.db"
                );
                Ok(Self::Sqlite(path.into()))
            }
            "postgres" | "postgresql" => Ok(Self::Postgres(options(text, &POSTGRES_OPTIONS)?)),
            "mysql" | "mariadb" => {
                let options: Box<MySqlConnectOptions> = options(text, &MYSQL_OPTIONS)?;
                ensure!(
                    options.get_database().is_some(),
                    "name the database too, as in mysql://weir@db/weir"
                );
                Ok(Self::Mysql(options))
            }
            "jdbc" => Self::parse(rest),
            _ => bail!("it must begin with sqlite:, postgres://, mysql:// or mariadb://"),
        }
    }

    pub(super) fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        Ok(match self {
            Self::Sqlite(path) => Box::new(Sqlite::connect(path, access)?),
            Self::Postgres(options) => Box::new(Postgres::connect(options)?),
            Self::Mysql(options) => Box::new(Mysql::connect(options)?),
        })
    }
}

fn options<O: ConnectOptions>(text: &str, own: &[&str]) -> Result<Box<O>> {
    // With one of these in the password, a part of it would be taken for the host or the database, and be shown.
    let url = Url::parse(text).ok().filter(|url| {
        url.has_authority()
            && url.fragment().is_none()
            && !url.path().contains(['@', '=', '&', ';'])
            && !url.query_pairs().any(|(name, _)| name.contains('@'))
    });
    let url = url.context("write it as SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with %2F, %3F, %23 and %26 for /, ?, # and & in a password")?;
    let known = [&OPTIONS, own].concat();
    if let Some((name, _)) = url.query_pairs().find(|(name, _)| !known.contains(&name.as_ref())) {
        // After `password=`, it may be the rest of that.
        let may_be_secret =
            known.contains(&"password") && url.query_pairs().any(|(name, _)| name == "password");
        bail!(
            "{} is not one of the options {}",
            if may_be_secret { "something".into() } else { format!("`{name}`") },
            known.join(", ")
        );
    }
    O::from_url(&url).map(Box::new).map_err(|error| anyhow!("{error}"))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(at) => {
                let database = at.get_database().unwrap_or(at.get_username());
                write!(f, "postgres://{}:{}/{database}", at.get_host(), at.get_port())
            }
            Self::Mysql(at) => {
                write!(
                    f,
                    "mysql://{}:{}/{}",
                    at.get_host(),
                    at.get_port(),
                    at.get_database().unwrap_or_default()
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_taken() {
        for (text, shown) in [
            ("weir.db", "weir.db"),
            ("SQLite:///var/weir.db", "/var/weir.db"),
            (" postgresql://weir:hunter2@db:5432/stats?sslmode=verify-full\n", "postgres://db:5432/stats"),
            ("jdbc:postgresql://db:5433/stats?user=weir&password=hunter2", "postgres://db:5433/stats"),
            ("MariaDB://weir:hun@ter2@db/stats?ssl-mode=required", "mysql://db:3306/stats"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_mistake_is_named_without_the_password() {
        for (text, cause) in [
            ("oracle://weir:hunter2@db/stats", "must begin with"),
            ("weir:hunter2@db/stats", "must begin with"),
            ("host=db password=hunter2", "give a URL"),
            ("mysql://weir:hunter2@db", "name the database"),
            ("mysql://weir:hunter2@db/stats?useSSL=true", "`useSSL` is not one"),
            ("postgres://weir:hunter2@db/stats?sslmode=yes", "ssl_mode"),
            ("postgres://weir:12/hunter2@db/stats", "%2F"),
            ("postgres://weir:12?hunter2@db/stats", "%3F"),
            ("postgres://weir:x#hunter2@db/stats", "%23"),
            ("mysql://db/stats;password=hunter2", "OPTION=VALUE"),
            ("postgres://db/stats?password=a&hunter2", "not one of"),
            ("sqlite::memory:", "give a file"),
        ] {
            let error = format!("{:#}", Address::parse(text).err().unwrap());
            assert!(error.contains(cause) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}

//! Certificates and keys, in whatever form they were handed out. The content decides how it is read, not the name or
//! the declared type: since Java 9, `keytool` writes PKCS#12 into a file called `.jks`.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::{X509, X509NameRef};
use regex::Regex;

use super::given::{Given, Property};

/// How a JKS file begins, and a JCEKS file.
const JAVA_STORES: [[u8; 4]; 2] = [[0xfe, 0xed, 0xfe, 0xed], [0xce; 4]];

static BLOCK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END").expect("a valid pattern"));

/// For the RC2 in stores that Java 8 and OpenSSL 1 have made. It adds no cipher to TLS.
static OLD_CIPHERS: LazyLock<Option<Provider>> =
    LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());

#[derive(Default)]
pub struct Store {
    pub key: Option<PKey<Private>>,
    pub certificates: Vec<X509>,
}

/// Refuses a store that is no file, such as a smart card or a keychain.
pub fn take_type(given: &mut Given, name: &str) -> Result<()> {
    match given.take(name)? {
        Some(kind) if !["PEM", "PKCS12", "JKS"].iter().any(|known| kind.is(known)) => {
            bail!("{kind}: Weir reads PEM and PKCS12 only")
        }
        _ => Ok(()),
    }
}

/// From a file, a folder of files, or the value itself.
pub fn authorities(property: &Property, password: Option<&Property>) -> Result<Vec<X509>> {
    let certificates = match Path::new(&property.value).read_dir() {
        Ok(folder) => {
            let files = folder.flatten().filter_map(|entry| std::fs::read(entry.path()).ok());
            files
                .filter_map(|bytes| from_pem(&bytes, None, false).ok())
                .flat_map(|one| one.certificates)
                .collect()
        }
        Err(_) => open(property, password, false)?.certificates,
    };
    ensure!(!certificates.is_empty(), "{property}: it holds no certificate");
    Ok(certificates)
}

/// A property whose name ends in `location` is a path, and any other is PEM.
pub fn open(property: &Property, password: Option<&Property>, wants_key: bool) -> Result<Store> {
    let (path, password) = (&property.value, password.map(|password| password.value.as_str()));
    let open = || {
        if !property.name.ends_with("location") {
            return from_pem(property.value.as_bytes(), password, wants_key);
        }
        // It is not repeated as a path would be, since it may be a key.
        ensure!(!path.contains("-----"), "it takes a file's path, and not what is in the file");
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
        if JAVA_STORES.iter().any(|magic| bytes.starts_with(magic)) {
            let converted = Path::new(path).with_extension("p12").display().to_string();
            let converted = if converted == *path { format!("{path}.p12") } else { converted };
            bail!(
                "{path} is a JKS store, which only Java reads; convert it with `keytool -importkeystore \
                 -srckeystore {} -destkeystore {} -deststoretype PKCS12`, and give that file",
                quoted(path),
                quoted(&converted)
            );
        }
        match (Pkcs12::from_der(&bytes), X509::from_der(&bytes)) {
            (Ok(archive), _) => from_pkcs12(&archive, password),
            (_, Ok(certificate)) => Ok(Store { key: None, certificates: vec![certificate] }),
            _ => from_pem(&bytes, password, wants_key),
        }
    };
    open().with_context(|| property.to_string())
}

fn from_pkcs12(archive: &Pkcs12, password: Option<&str>) -> Result<Store> {
    LazyLock::force(&OLD_CIPHERS);
    let parsed =
        archive.parse2(password.unwrap_or_default()).map_err(|_| locked("the PKCS#12 store", password))?;
    let certificates = parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect();
    Ok(Store { key: parsed.pkey, certificates })
}

fn from_pem(bytes: &[u8], password: Option<&str>, wants_key: bool) -> Result<Store> {
    let (text, mut store) = (String::from_utf8_lossy(bytes), Store::default());
    ensure!(BLOCK.is_match(&text), "it is neither PEM nor PKCS#12");
    for (_, [label, body]) in BLOCK.captures_iter(&text).map(|block| block.extract()) {
        let pem = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", relined(body));
        if label.ends_with("CERTIFICATE") {
            store
                .certificates
                .push(X509::from_pem(pem.as_bytes()).ok().context("a certificate in it is damaged")?);
        } else if label.ends_with("PRIVATE KEY") && wants_key {
            // Without any password, OpenSSL would ask for one at the terminal.
            let key = PKey::private_key_from_pem_passphrase(
                pem.as_bytes(),
                password.unwrap_or_default().as_bytes(),
            );
            store.key = Some(key.map_err(|_| match pem.contains("ENCRYPTED") {
                true => locked("the key", password),
                false => anyhow!("the key in it is damaged"),
            })?);
        }
    }
    Ok(store)
}

/// In a properties file or a variable, line breaks become spaces, `\n` or nothing.
fn relined(body: &str) -> String {
    // The old form of an encrypted key has headers, which need their lines as they are.
    if body.contains("Proc-Type:") {
        return body.trim().into();
    }
    let digits: Vec<_> = body.replace(r"\n", "").chars().filter(|c| !c.is_whitespace()).collect();
    digits.chunks(64).map(String::from_iter).collect::<Vec<_>>().join("\n")
}

fn locked(what: &str, password: Option<&str>) -> anyhow::Error {
    match password {
        Some(_) => anyhow!("the password does not open {what}"),
        None => anyhow!("{what} has a password, and none is given"),
    }
}

/// For a shell.
fn quoted(path: &str) -> String {
    let is_plain = path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { path.into() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

/// Such as `O=Acme, CN=kafka`.
pub fn name_of(name: &X509NameRef) -> String {
    let parts = name.entries().filter_map(|entry| {
        Some(format!("{}={}", entry.object().nid().short_name().ok()?, entry.data().to_string().ok()?))
    });
    parts.collect::<Vec<_>>().join(", ")
}

//! Whom to trust, and which certificate to show. Both are read and checked once, and every client gets them as PEM.

use anyhow::{Context, Result, bail, ensure};
use openssl::x509::X509;

use super::given::{Given, MEANINGLESS, Source};
use super::{Properties, stores};

const TRUST: [&str; 4] =
    ["ssl.ca.pem", "ssl.ca.location", "ssl.truststore.certificates", "ssl.truststore.location"];
const KEY: [&str; 4] = ["ssl.key.pem", "ssl.key.location", "ssl.keystore.key", KEYSTORE];
const CHAIN: [&str; 3] =
    ["ssl.certificate.pem", "ssl.certificate.location", "ssl.keystore.certificate.chain"];
const KEYSTORE: &str = "ssl.keystore.location";
const HOST_CHECK: &str = "ssl.endpoint.identification.algorithm";
const NO_STORE: &str = "there is no store to open";
/// They choose among Java's own implementations.
const IDLE: [&str; 3] =
    ["ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation"];

#[derive(Clone)]
pub struct Tls {
    pub authorities: Vec<X509>,
    pub checks_host: bool,
    /// The client's own.
    pub certificate: Option<X509>,
}

pub fn take(given: &mut Given, properties: &mut Properties) -> Result<Tls> {
    given.set_aside(MEANINGLESS, |name| IDLE.contains(&name));
    take_versions(given)?;
    if let Some(suites) = given.take("ssl.cipher.suites")? {
        ensure!(
            !suites.value.contains("TLS_"),
            "{suites}: Weir takes OpenSSL's names for the suites of TLS 1.2, such as ECDHE-RSA-AES256-GCM-SHA384, \
             and cannot limit those of TLS 1.3"
        );
        properties.push((suites.name, suites.value));
    }
    // Java turns the check off with an empty value, and librdkafka with `none`.
    let checks_host = match given.take_raw(HOST_CHECK).map(|check| given.expand(check)).transpose()? {
        Some(check) if ["", "none", r#""""#].iter().any(|off| check.is(off)) => false,
        Some(check) if !check.is("https") => {
            bail!("{check}: give https, or nothing to leave host names unchecked")
        }
        _ => true,
    };
    properties.push((HOST_CHECK.into(), if checks_host { "https" } else { "none" }.into()));
    let authorities = take_authorities(given)?;
    if !authorities.is_empty() {
        properties.push(("ssl.ca.pem".into(), pem(&authorities)?));
    }
    Ok(Tls { authorities, checks_host, certificate: take_identity(given, properties)? })
}

/// librdkafka offers TLS 1.2 and 1.3, and has no setting for that.
fn take_versions(given: &mut Given) -> Result<()> {
    const BOTH: &str = "Weir offers both TLS 1.2 and TLS 1.3";
    if let Some(newest) =
        given.take("ssl.protocol")?.filter(|newest| !newest.is("TLS") && !newest.is("TLSv1.3"))
    {
        given.note(BOTH, newest);
    }
    if let Some(versions) = given.take("ssl.enabled.protocols")? {
        ensure!(
            versions.value.contains("TLSv1.2"),
            "{versions}: {BOTH}, and only the broker can rule one out"
        );
        if !versions.value.contains("TLSv1.3") {
            given.note(BOTH, versions);
        }
    }
    Ok(())
}

fn take_authorities(given: &mut Given) -> Result<Vec<X509>> {
    stores::take_type(given, "ssl.truststore.type")?;
    let password = given.take("ssl.truststore.password")?;
    match given.take_any(&TRUST)?.filter(|trust| !trust.is("probe")) {
        Some(trust) => stores::authorities(&trust, password.as_ref()),
        // The OpenSSL that is built in does not know where this system keeps its certificates.
        None => {
            password.into_iter().for_each(|password| given.note(NO_STORE, password));
            let system = rustls_native_certs::load_native_certs().certs;
            Ok(system.iter().filter_map(|der| X509::from_der(der).ok()).collect())
        }
    }
}

fn take_identity(given: &mut Given, properties: &mut Properties) -> Result<Option<X509>> {
    stores::take_type(given, "ssl.keystore.type")?;
    let (of_store, of_key) = (given.take("ssl.keystore.password")?, given.take("ssl.key.password")?);
    let (source, chain) = match (given.take_any(&KEY)?, given.take_any(&CHAIN)?) {
        (None, None) => {
            of_store.into_iter().chain(of_key).for_each(|password| given.note(NO_STORE, password));
            return Ok(None);
        }
        (None, Some(chain)) => bail!("{chain}: its key is missing; set ssl.key.location or ssl.keystore.key"),
        (Some(source), chain) => (source, chain),
    };
    // A PKCS#12 keystore opens with the first, and a PEM one with the second.
    let passwords = if source.name == KEYSTORE { [of_store, of_key] } else { [of_key, of_store] };
    let mut attempts = passwords.iter().flatten().map(|password| stores::open(&source, Some(password), true));
    let store = attempts
        .find(Result::is_ok)
        .unwrap_or_else(|| stores::open(&source, passwords.iter().flatten().next(), true))?;
    let key = store.key.with_context(|| format!("{source}: it holds no private key"))?;
    let certificates = match chain {
        Some(chain) if store.certificates.is_empty() || chain.source == Source::Argument => {
            stores::authorities(&chain, None)?
        }
        other => {
            other.into_iter().for_each(|chain| given.note("the key comes with its certificate", chain));
            store.certificates
        }
    };
    ensure!(
        !certificates.is_empty(),
        "{source}: its certificate is missing; set ssl.certificate.location or ssl.keystore.certificate.chain"
    );
    let (mut chain, issuers): (Vec<_>, Vec<_>) =
        certificates.into_iter().partition(|one| one.public_key().is_ok_and(|public| public.public_eq(&key)));
    let own = chain
        .first()
        .cloned()
        .with_context(|| format!("{source}: this is not the key of the client's certificate"))?;
    chain.extend(issuers);
    properties.push(("ssl.certificate.pem".into(), pem(&chain)?));
    properties.push(("ssl.key.pem".into(), String::from_utf8(key.private_key_to_pem_pkcs8()?)?));
    Ok(Some(own))
}

fn pem(certificates: &[X509]) -> Result<String> {
    certificates.iter().map(|one| Ok(String::from_utf8(one.to_pem()?)?)).collect()
}

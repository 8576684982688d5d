//! What is wrong with a broker's certificate. librdkafka says only that it could not be verified, so this shakes hands
//! with the broker once more, under the same rules, and sends nothing.

use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use openssl::nid::Nid;
use openssl::ssl::{HandshakeError, SslConnector, SslMethod};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{GeneralNameRef, X509Ref};

use crate::kafka::config::{Tls, name_of};

const ANSWER_WITHIN: Duration = Duration::from_secs(2);

// OpenSSL's `X509_V_ERR_…`.
const NOT_YET_VALID: i32 = 9;
const EXPIRED: i32 = 10;
const UNTRUSTED: [i32; 6] = [2, 7, 18, 19, 20, 21];
const WRONG_HOST: [i32; 2] = [62, 64];

/// The rest of a sentence whose subject is the broker. `None` if it cannot be asked now.
pub fn flaw(address: &str, tls: &Tls) -> Option<String> {
    let host = address.rsplit_once(':')?.0.trim_matches(['[', ']']).trim_end_matches('.');
    let stream =
        address.to_socket_addrs().ok()?.find_map(|at| TcpStream::connect_timeout(&at, ANSWER_WITHIN).ok())?;
    stream.set_read_timeout(Some(ANSWER_WITHIN)).ok()?;
    let (mut connector, mut store) =
        (SslConnector::builder(SslMethod::tls_client()).ok()?, X509StoreBuilder::new().ok()?);
    tls.authorities.iter().try_for_each(|authority| store.add_cert(authority.clone())).ok()?;
    connector.set_cert_store(store.build());
    let attempt = connector.build().configure().ok()?.verify_hostname(tls.checks_host).connect(host, stream);
    let Err(HandshakeError::Failure(failed)) = attempt else { return None };
    let (verdict, chain) = (failed.ssl().verify_result(), failed.ssl().peer_cert_chain()?);
    let (own, last) = (chain.iter().next()?, chain.iter().next_back()?);
    Some(match verdict.as_raw() {
        0 => return None,
        EXPIRED => format!(
            "has a certificate that expired on {}",
            chain.iter().map(X509Ref::not_after).reduce(|a, b| if b < a { b } else { a })?
        ),
        NOT_YET_VALID => {
            format!("has a certificate that is not valid before {}; check the clocks", own.not_before())
        }
        code if UNTRUSTED.contains(&code) => format!(
            "has a certificate from {}, which Weir does not trust; give that authority's certificate as \
             ssl.truststore.location",
            name_of(last.issuer_name())
        ),
        code if WRONG_HOST.contains(&code) => format!(
            "has a certificate for {}, and not for {host}; use a name that it has, or turn the check off with an empty \
             ssl.endpoint.identification.algorithm",
            hosts(own).join(", ")
        ),
        _ => format!("has a certificate that cannot be verified: {verdict}"),
    })
}

fn hosts(certificate: &X509Ref) -> Vec<String> {
    let host = |name: &GeneralNameRef| {
        let octets = || name.ipaddress();
        let v4 = || <[u8; 4]>::try_from(octets()?).ok().map(IpAddr::from);
        let v6 = || <[u8; 16]>::try_from(octets()?).ok().map(IpAddr::from);
        name.dnsname().map(String::from).or_else(|| Some(v4().or_else(v6)?.to_string()))
    };
    match certificate.subject_alt_names() {
        Some(names) => names.iter().filter_map(host).collect(),
        None => {
            let common = certificate.subject_name().entries_by_nid(Nid::COMMONNAME);
            common.filter_map(|entry| entry.data().to_string().ok()).collect()
        }
    }
}

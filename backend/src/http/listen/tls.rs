//! The server's certificate, which is read again when it is renewed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

use super::wire::Wire;

pub struct Tls {
    /// The certificate with its chain, and the key.
    files: [PathBuf; 2],
    /// Of the files, when they were last tried.
    changed: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn new(certificate: PathBuf, key: PathBuf) -> Result<Self> {
        let files = [certificate, key];
        Ok(Self { changed: changed(&files), acceptor: load(&files)?, files })
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.clone()
    }

    pub(super) fn follow_files(&mut self) {
        let now = changed(&self.files);
        if std::mem::replace(&mut self.changed, now) != now {
            match load(&self.files) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => tracing::warn!("still serving the earlier certificate: {error:#}"),
            }
        }
    }
}

fn changed(files: &[PathBuf; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| file.metadata().and_then(|about| about.modified()).ok())
}

fn load([certificate, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let read =
        |file: &PathBuf| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
    // The parser's own errors quote lines of the file, which may be a key's.
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(&read(certificate)?).collect::<Result<_, _>>().unwrap_or_default();
    ensure!(!chain.is_empty(), "{} holds no certificate in PEM", certificate.display());
    let private = PrivateKeyDer::from_pem_slice(&read(key)?).ok();
    let private = private.with_context(|| {
        format!("{} holds no private key in PEM that is free of a password", key.display())
    })?;
    let builder = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_single_cert(chain, private);
    let mut config = config.with_context(|| {
        format!("{} is not the key of the first certificate in {}", key.display(), certificate.display())
    })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

pub async fn accept(acceptor: TlsAcceptor, wire: Wire) -> Option<TlsStream<BufReader<Wire>>> {
    let mut wire = BufReader::with_capacity(2048, wire);
    // A handshake begins with a control character, and a plain request with its method.
    if wire.fill_buf().await.ok()?.first()?.is_ascii_uppercase() {
        let advice = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 24\r\n\r\nThis port takes https.\r\n";
        let _ = wire.write_all(advice).await;
        return None;
    }
    acceptor.accept(wire).await.ok()
}

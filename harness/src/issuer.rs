//! An OAuth token endpoint on loopback, behind TLS, for the client `admin`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::{Answer, Call, Endpoint, Pki};

pub struct Issuer {
    pub url: String,
    issued: Arc<Mutex<Vec<(String, Timestamp)>>>,
    _front: Runtime,
    _endpoint: Endpoint,
}

impl Issuer {
    pub const SECRET: &str = "oauth-hunter2";

    /// Its certificate is `server`. A token has the scope that was asked for.
    pub fn start(pki: &Pki, life: Duration) -> Self {
        let issued = Arc::<Mutex<Vec<_>>>::default();
        let endpoint = Endpoint::start({
            let issued = issued.clone();
            move |call| match token(&call, life) {
                Err(refusal) => refusal,
                Ok(token) => {
                    let body = json!({ "access_token": token.0, "token_type": "Bearer", "expires_in": life.as_secs() });
                    issued.lock().unwrap().push(token);
                    Answer { body: body.to_string(), ..200.into() }
                }
            }
        });
        let chain = vec![CertificateDer::from_pem_file(pki.path("server.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(pki.path("server.key")).unwrap();
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
        let (acceptor, behind) = (TlsAcceptor::from(Arc::new(config)), endpoint.url.replace("http://", ""));
        let front =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = front.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}/token", listener.local_addr().unwrap());
        front.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, behind) = (acceptor.accept(stream), TcpStream::connect(behind.clone()));
                tokio::spawn(async {
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut behind.await?).await
                });
            }
        });
        Self { url, issued, _front: front, _endpoint: endpoint }
    }

    /// Each token so far, with its expiry.
    pub fn issued(&self) -> Vec<(String, Timestamp)> {
        self.issued.lock().unwrap().clone()
    }
}

fn token(call: &Call, life: Duration) -> Result<(String, Timestamp), Answer> {
    let field =
        |name: &str| form_urlencoded::parse(&call.body).find(|(key, _)| key == name).map(|(_, value)| value);
    let expected = format!("Basic {}", STANDARD.encode(format!("admin:{}", Issuer::SECRET)));
    if call.header("authorization") != Some(&expected) {
        return Err(Answer { body: json!({ "error": "invalid_client" }).to_string(), ..401.into() });
    }
    if field("grant_type").as_deref() != Some("client_credentials") {
        return Err(Answer { body: json!({ "error": "unsupported_grant_type" }).to_string(), ..400.into() });
    }
    let (now, seconds) = (Timestamp::now(), |time: Timestamp| time.as_millisecond() as f64 / 1000.0);
    let claims = json!({ "sub": "admin", "scope": field("scope"), "iat": now.as_second(), "exp": seconds(now + life) });
    let [header, claims] =
        [json!({ "alg": "none" }), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    Ok((format!("{header}.{claims}."), now + life))
}

//! Certificates and keys, made anew for each test, in the forms in which they are handed out.

use std::fs;
use std::process::Command;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::symm::Cipher;
use openssl::x509::X509;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use tempfile::TempDir;

/// A folder of files. `ca.pem` has issued these, each as `NAME.crt`, `NAME.key` and both in `NAME.pem`:
///
/// | Name | Is |
/// |---|---|
/// | `server` | for 127.0.0.1 |
/// | `misnamed` | for `kafka.internal` |
/// | `expired` | for 127.0.0.1, until 2020 |
/// | `client` | issued by an intermediate; also as `client.p12` and `locked.key`, under [`Self::PASSWORD`] |
///
/// `other-ca.pem` has issued `stranger`.
pub struct Pki {
    pub folder: TempDir,
}

type Authority = CertifiedIssuer<'static, KeyPair>;

impl Pki {
    pub const PASSWORD: &str = "store-hunter2";

    pub fn generate() -> Self {
        let pki = Self { folder: TempDir::new().unwrap() };
        let [root, other] =
            ["Test CA", "Other CA"].map(|name| Authority::self_signed(authority(name), key()).unwrap());
        let intermediate = Authority::signed_by(authority("Clients CA"), key(), &root).unwrap();
        pki.write("ca.pem", root.pem());
        pki.write("other-ca.pem", other.pem());
        let mut expired = subject("expired", &["127.0.0.1"]);
        expired.not_after = date_time_ymd(2020, 1, 1);
        for (name, parameters, issuer, more) in [
            ("server", subject("server", &["127.0.0.1"]), &root, String::new()),
            ("misnamed", subject("misnamed", &["kafka.internal"]), &root, String::new()),
            ("expired", expired, &root, String::new()),
            ("client", subject("client", &[]), &intermediate, intermediate.pem()),
            ("stranger", subject("stranger", &[]), &other, String::new()),
        ] {
            let key = key();
            let chain = parameters.signed_by(&key, issuer).unwrap().pem() + &more;
            pki.write(&format!("{name}.crt"), &chain);
            pki.write(&format!("{name}.key"), key.serialize_pem());
            pki.write(&format!("{name}.pem"), key.serialize_pem() + &chain);
        }
        let key = PKey::private_key_from_pem(pki.read("client.key").as_bytes()).unwrap();
        let locked =
            key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), Self::PASSWORD.as_bytes());
        pki.write("locked.key", locked.unwrap());
        let mut chain = X509::stack_from_pem(pki.read("client.crt").as_bytes()).unwrap();
        let mut issuers = openssl::stack::Stack::new().unwrap();
        issuers.push(chain.pop().unwrap()).unwrap();
        let store =
            Pkcs12::builder().name("client").pkey(&key).cert(&chain[0]).ca(issuers).build2(Self::PASSWORD);
        pki.write("client.p12", store.unwrap().to_der().unwrap());
        pki
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Runs Java's `keytool` in the folder. Every store has the one password.
    pub fn keytool(&self, arguments: &str) {
        let passwords: &[_] = if arguments.contains("-importkeystore") {
            &["-srcstorepass", "-deststorepass"]
        } else {
            &["-storepass"]
        };
        let mut keytool = Command::new("keytool");
        keytool
            .current_dir(&self.folder)
            .args(arguments.split(' '))
            .args(["-noprompt", "-J-XX:TieredStopAtLevel=1"]);
        let output =
            keytool.args(passwords.iter().flat_map(|option| [option, Self::PASSWORD])).output().unwrap();
        assert!(output.status.success(), "keytool {arguments}: {output:?}");
    }
}

fn key() -> KeyPair {
    KeyPair::generate().unwrap()
}

fn subject(name: &str, hosts: &[&str]) -> CertificateParams {
    let mut parameters =
        CertificateParams::new(Vec::from_iter(hosts.iter().map(|&host| host.into()))).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

fn authority(name: &str) -> CertificateParams {
    let mut parameters = subject(name, &[]);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
}

//! Whole files, and what becomes of them. `tests/system/secured` has a broker judge the outcome.

use weir_harness::Pki;

use super::*;
use crate::kafka::settings::Role;

const PLAIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n";
const OAUTH: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n";
const TLS: &str = "security.protocol=SSL\nssl.ca.location=PKI/ca.pem\n";

/// In the file and in an error, `PKI` stands for the folder.
fn configured(pki: &Pki, file: &str, arguments: &[(&str, &str)]) -> Result<Configured, String> {
    let folder = pki.folder.path().display().to_string();
    pki.write("c", file.replace("PKI", &folder));
    let arguments = arguments.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let outcome = configure(Some(pki.path("c").as_ref()), arguments);
    outcome.map_err(|error| format!("{error:#}").replace(&pki.path("c, "), "").replace(&folder, "PKI"))
}

fn values<const N: usize>(configured: &Configured, names: [&str; N]) -> [String; N] {
    let config = configured.settings.client(Role::Writer);
    names.map(|name| config.get(name).unwrap_or("unset").into())
}

#[test]
fn what_cannot_be_honoured_is_named_without_its_secret() {
    let pki = Pki::generate();
    let jaas = |line: &str| format!("{PLAIN}sasl.jaas.config={line}");
    let oauth = |more: &str| {
        format!(
            "{OAUTH}{more}\nsasl.oauthbearer.client.id=a\nsasl.oauthbearer.client.secret=hunter2\nsasl.oauthbearer.token.endpoint.url=https://a/"
        )
    };
    let tls = |more: &str| format!("{TLS}{more}");
    for (file, expected) in [
        ("security.protocol=TLS".into(), "line 1: security.protocol: give PLAINTEXT, SSL,"),
        ("security.protocol='SSL'".into(), "line 1: security.protocol: here quotes are part of a value"),
        ("consumer.security.protocol=SSL".into(), "line 1: consumer.security.protocol: Weir reads no prefix"),
        ("KAFKA_SECURITY_PROTOCOL=SSL".into(), "line 1: KAFKA_SECURITY_PROTOCOL: Weir reads no prefix"),
        ("client.id=${env:PATH:-hunter2}".into(), "line 1: client.id"),
        ("security.protocol=SASL_SSL".into(), "sasl.mechanism is not set"),
        (
            "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM".into(),
            "line 2: sasl.mechanism: Weir logs in with PLAIN,",
        ),
        (
            "security.protocol=SASL_SSL\nsasl.mechanisms=GSSAPI".into(),
            "line 2: sasl.mechanisms: Weir logs in with PLAIN,",
        ),
        ("security.providers=a.B".into(), "line 1: security.providers: Weir cannot honour"),
        ("linger.ms=hunter2".into(), "line 1: linger.ms: Invalid value"),
        ("compression.type=hunter2".into(), "line 1: compression.type: Invalid value for"),
        (format!("{PLAIN}sasl.password=hunter2"), "sasl.mechanism=PLAIN needs sasl.username, or username in"),
        (
            jaas("PlainLoginModule required username=\"a\" password=\"hunter2;"),
            "line 3: sasl.jaas.config: write one login module",
        ),
        (
            jaas("a.Krb5LoginModule required;"),
            "line 3: sasl.jaas.config: Weir cannot run the Java class Krb5LoginModule",
        ),
        (
            jaas("ScramLoginModule required password=hunter2 tokenauth=true;"),
            "line 3: sasl.jaas.config: Weir cannot honour the option tokenauth",
        ),
        (
            jaas("PlainLoginModule required username=a password=\"hunter2${env:WEIR_UNSET}\";"),
            "line 3: sasl.jaas.config (password): ${env:WEIR_UNSET}: that variable is not set",
        ),
        (
            jaas("${file:PKI/c:absent}"),
            "line 3: sasl.jaas.config: ${file:PKI/c:absent}: that file has no such property",
        ),
        (jaas("${file:PKI/c}"), "line 3: sasl.jaas.config: ${file:PKI/c}: write ${file:PATH:KEY}"),
        (
            jaas("${v:a:b}\nconfig.providers.v.class=a.Vault"),
            "line 3: sasl.jaas.config: ${v:a:b}: Weir cannot run the Java class Vault",
        ),
        (
            jaas(
                "PlainLoginModule required username=a password=hunter2;\nsasl.client.callback.handler.class=a.B",
            ),
            "line 4: sasl.client.callback.handler.class: Weir cannot honour",
        ),
        (OAUTH.into(), "sasl.mechanism=OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url"),
        (
            oauth("sasl.login.callback.handler.class=a.IAMHandler"),
            "line 3: sasl.login.callback.handler.class: Weir gets its tokens with client credentials only",
        ),
        (
            oauth("sasl.oauthbearer.assertion.file=a"),
            "line 3: sasl.oauthbearer.assertion.file: Weir cannot honour",
        ),
        (
            oauth("sasl.oauthbearer.extensions=a_b=c"),
            "line 3: sasl.oauthbearer.extensions (a_b): an extension has a name of letters",
        ),
        (tls("ssl.enabled.protocols=TLSv1.3"), "line 3: ssl.enabled.protocols: Weir offers both"),
        (
            tls("ssl.cipher.suites=TLS_AES_256_GCM_SHA384"),
            "line 3: ssl.cipher.suites: Weir takes OpenSSL's names",
        ),
        (tls("ssl.engine.factory.class=a.B"), "line 3: ssl.engine.factory.class: Weir cannot honour"),
        (tls("ssl.keystore.type=PKCS11"), "line 3: ssl.keystore.type: Weir reads PEM and PKCS12 only"),
        (tls("ssl.ca.location=PKI/none"), "line 3: ssl.ca.location: cannot read PKI/none: No such file"),
        (tls("ssl.ca.location=PKI/client.key"), "line 3: ssl.ca.location: it holds no certificate"),
        (tls("ssl.ca.location=PKI/c"), "line 3: ssl.ca.location: it is neither PEM nor PKCS#12"),
        (tls("ssl.key.location=-----BEGIN hunter2"), "line 3: ssl.key.location: it takes a file's path"),
        (
            tls("ssl.keystore.location=PKI/client.p12"),
            "line 3: ssl.keystore.location: the PKCS#12 store has a password, and none is given",
        ),
        (
            tls("ssl.keystore.location=PKI/client.p12\nssl.keystore.password=hunter2"),
            "line 3: ssl.keystore.location: the password does not open the PKCS#12 store",
        ),
        (
            tls("ssl.key.location=PKI/locked.key\nssl.key.password=hunter2"),
            "line 3: ssl.key.location: the password does not open the key",
        ),
        (tls("ssl.keystore.location=PKI/ca.pem"), "line 3: ssl.keystore.location: it holds no private key"),
        (tls("ssl.key.location=PKI/client.key"), "line 3: ssl.key.location: its certificate is missing"),
        (
            tls("ssl.certificate.location=PKI/client.crt"),
            "line 3: ssl.certificate.location: its key is missing",
        ),
        (
            tls("ssl.key.location=PKI/stranger.key\nssl.certificate.location=PKI/client.crt"),
            "line 3: ssl.key.location: this is not the key of the client's certificate",
        ),
    ] {
        let error = configured(&pki, &file, &[]).err().unwrap_or_else(|| panic!("it took {file}"));
        assert!(error.starts_with(expected) && !error.contains("hunter2"), "{file}\n{error}");
    }
}

#[test]
fn what_has_no_effect_is_named_in_one_warning() {
    let file = format!(
        "{PLAIN}sasl.jaas.config=PlainLoginModule required username=a password=hunter2 user_a=hunter2;\n\
         ssl.truststore.location=/none.jks\nsasl.kerberos.service.name=kafka\nenable.auto.commit=true\n\
         max.in.flight.requests.per.connection=9\nschema.registry.basic.auth.user.info=${{env:WEIR_UNSET}}\nhunter2==\n\
         send.buffer.bytes=-1\nqueue.buffering.max.ms=7\nclient.id=\nreconnect.backoff.ms=5000"
    );
    let configured = configured(&Pki::generate(), &file, &[]).unwrap();
    assert_eq!(
        configured.warning.as_deref().unwrap(),
        "these client properties are not used: line 9, sasl.jaas.config (user_a), schema.registry.basic.auth.user.info \
         (no meaning for Weir); sasl.kerberos.service.name (sasl.mechanism is PLAIN); ssl.truststore.location \
         (security.protocol is SASL_PLAINTEXT); enable.auto.commit, max.in.flight.requests.per.connection (set by Weir \
         itself)"
    );
    let names =
        ["socket.send.buffer.bytes", "linger.ms", "client.id", "reconnect.backoff.max.ms", "max.in.flight"];
    assert_eq!(values(&configured, names), ["0", "7", "weir", "5000", "unset"]);
    assert!(!format!("{:?}", configured.settings).contains("hunter2"));
}

#[test]
fn no_file_moves_a_checkpoint_or_keeps_a_writer_from_starting() {
    let file =
        "topic.partitioner=random\ntopic.message.timeout.ms=300000\nsocket.timeout.ms=120000\nSummer.hunter2";
    let configured = configured(&Pki::generate(), file, &[]).unwrap();
    assert!(!configured.warning.unwrap().contains("hunter2"));
    let writer = configured.settings.client(Role::Writer);
    let names = ["topic.partitioner", "partitioner", "topic.message.timeout.ms", "socket.timeout.ms"];
    assert_eq!(names.map(|name| writer.get(name)), [None, Some("murmur2_random"), None, Some("60000")]);
}

#[test]
fn a_secret_from_elsewhere_is_taken_as_it_is() {
    let (pki, awkward) = (Pki::generate(), r#"a"b\c ${env:PATH};"#);
    pki.write("secret", format!("{awkward}\r\n"));
    pki.write("line", "jaas=PlainLoginModule required username=u password='${env:PATH}';");
    let credentials = |lines: &str, arguments| {
        values(
            &configured(&pki, &format!("{PLAIN}{lines}"), arguments).unwrap(),
            ["sasl.username", "sasl.password"],
        )
    };
    let declared = "config.providers=d\nconfig.providers.d.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider\n\
                    sasl.jaas.config=PlainLoginModule required username=\"${not:one}\" password=\"${d:PKI:secret}\";";
    assert_eq!(credentials(declared, &[]), ["${not:one}", awkward]);
    assert_eq!(credentials("sasl.jaas.config=${file:PKI/line:jaas}", &[]), ["u", "${env:PATH}"]);
    assert_eq!(credentials(declared, &[("sasl.username", "${env:CARGO_PKG_NAME}")]), ["weir", awkward]);
    let line = [("sasl.jaas.config", "PlainLoginModule required username=x password=y;")];
    assert_eq!(credentials("sasl.username=a\nsasl.password=b", &line), ["x", "y"]);
}

#[test]
fn client_credentials_are_read_in_each_spelling() {
    let pki = Pki::generate();
    for lines in [
        "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=id\nsasl.oauthbearer.client.secret=s\n\
         sasl.oauthbearer.scope=a b\nsasl.oauthbearer.extensions=pool=p-1\nhttps.ca.location=PKI/ca.pem\n\
         sasl.oauthbearer.token.endpoint.url=https://login/t",
        "sasl.oauthbearer.client.credentials.client.id=id\nsasl.oauthbearer.client.credentials.client.secret=s\n\
         sasl.oauthbearer.token.endpoint.url=https://login/t\nsasl.jaas.config=OAuthBearerLoginModule required \
         scope='a b' extension_pool='p-1' ssl.truststore.location='PKI/ca.pem';",
        "sasl.login.callback.handler.class=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n\
         sasl.jaas.config=OAuthBearerLoginModule required oauth.client.id=id oauth.client.secret=s oauth.scope='a b' \
         oauth.token.endpoint.uri='https://login/t' oauth.ssl.truststore.location='PKI/ca.pem' \
         oauth.ssl.truststore.type=PEM oauth.sasl.extension.pool=p-1;",
    ] {
        let configured = configured(&pki, &format!("{OAUTH}{lines}"), &[]).unwrap();
        let read = configured.settings.security.sasl.unwrap().credentials.unwrap();
        assert_eq!([read.url.as_str(), &read.client_id, &read.client_secret], ["https://login/t", "id", "s"]);
        assert_eq!(
            (read.form, read.extensions),
            (vec![("scope", "a b".into())], vec![("pool".into(), "p-1".into())])
        );
        assert_eq!(
            (name_of(read.authorities.unwrap()[0].subject_name()), configured.warning),
            ("CN=Test CA".into(), None)
        );
    }
}

#[test]
fn a_client_certificate_is_the_same_in_every_form() {
    let (pki, password) = (Pki::generate(), Pki::PASSWORD);
    let (chain, key) = (pki.read("client.crt"), pki.read("client.key"));
    let blocks: Vec<_> = chain.split_inclusive("END CERTIFICATE-----\n").collect();
    pki.write(
        "jumbled.pem",
        format!("\u{feff}Bag Attributes\n{}{}{}", blocks[1], pki.read("locked.key"), blocks[0])
            .replace('\n', "\r\n"),
    );
    let inline = |line_break| {
        let [chain, key] = [&chain, &key].map(|pem| pem.replace('\n', line_break));
        format!("ssl.certificate.pem={chain}\nssl.key.pem={key}")
    };
    let identity = |lines: &str| {
        values(
            &configured(&pki, &format!("{TLS}{lines}"), &[]).unwrap(),
            ["ssl.certificate.pem", "ssl.key.pem"],
        )
    };
    let expected = identity("ssl.keystore.location=PKI/client.pem");
    assert_eq!(expected[0], chain);
    for lines in [
        inline(""),
        inline(r"\n"),
        inline(r"\\n"),
        format!("ssl.keystore.location=PKI/client.p12\nssl.keystore.password={password}"),
        format!(
            "ssl.keystore.location=PKI/jumbled.pem\nssl.keystore.password=other\nssl.key.password={password}"
        ),
        "ssl.keystore.certificate.chain=${dir:PKI:client.crt}\nssl.keystore.key=${dir:PKI:client.key}".into(),
    ] {
        assert_eq!(identity(&lines), expected, "{lines}");
    }
}

//! Client files as they are handed out, each against a listener that is set up its way.

use weir_harness::Listener::{Clear, Login, Misnamed, Mutual, Older, Tls};
use weir_harness::{Pki, Secured};

use super::{assert_discreet, login, round_trip, side_by_side, with_file};

/// As Confluent Cloud shows it, after Notepad.
const CLOUD: &str = "\u{feff}# Required connection configs for Kafka producer, consumer, and admin\r
security.protocol=SASL_SSL \r
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\r
    username='admin' \\\r
    password='${env:KAFKA_PASSWORD}';\r
sasl.mechanism=PLAIN\r
client.dns.lookup=use_all_dns_ips\r
session.timeout.ms=45000\r
acks=all\r
retries=0\r
group.id=billing\r
key.serializer=org.apache.kafka.common.serialization.StringSerializer\r
schema.registry.url=https://{{ SR_ENDPOINT }}\r
basic.auth.user.info=key:registry-hunter2\r
";
const CLOUD_WARNING: &str = "these client properties are not used: basic.auth.user.info, key.serializer, \
    schema.registry.url (no meaning for Weir); acks, group.id, retries, session.timeout.ms (set by Weir itself)";

pub fn each_file_works(secured: &Secured) {
    let (pki, store, password) = (&secured.pki, Pki::PASSWORD, Secured::PASSWORD);
    pki.keytool("-importcert -file ca.pem -keystore really-pkcs12.jks");
    // RC2, as Java 8 wrote it.
    pki.keytool("-importcert -file ca.pem -keystore old.p12 -J-Dkeystore.pkcs12.legacy");
    pki.write("password", format!("{password}\n"));
    pki.write("secrets.properties", format!("store={store}"));
    let inline = |name| pki.read(name).trim().replace('\n', " \\\n    ");
    let trusting = |lines: &str| format!("security.protocol=SSL\nssl.ca.location=PKI/ca.pem\n{lines}");
    let truststore = |name| format!("ssl.truststore.location=PKI/{name}\nssl.truststore.password={store}\n");
    let files = [
        (Tls, "security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location=PKI/ca.pem".into()),
        (Misnamed, trusting("ssl.endpoint.identification.algorithm=")),
        (
            Older,
            trusting(&format!(
                "ssl.certificate.location=PKI/client.crt\nssl.key.location=PKI/locked.key\nssl.key.password={store}"
            )),
        ),
        (
            Mutual,
            format!(
                "security.protocol=SSL\nssl.protocol=TLS\n{}ssl.truststore.type=JKS\nssl.keystore.type=PKCS12\n\
                 ssl.keystore.location=PKI/client.p12\nssl.keystore.password=${{file:PKI/secrets.properties:store}}",
                truststore("really-pkcs12.jks")
            ),
        ),
        (
            Mutual,
            format!(
                "security.protocol=SSL\nssl.keystore.type=PEM\nssl.truststore.certificates={}\n\
                 ssl.keystore.certificate.chain={}\nssl.keystore.key={}",
                inline("ca.pem"),
                inline("client.crt"),
                inline("client.key")
            ),
        ),
        (
            Mutual,
            trusting(&format!("ssl.keystore.location={}\nssl.keystore.password={store}", converted(secured))),
        ),
        (Clear, login("sasl_plaintext", "plain", "admin", "${dir:PKI:password}")),
        (Login, login("SASL_SSL", "SCRAM-SHA-256", "admin", password) + &truststore("old.p12")),
    ];
    side_by_side(files, |(listener, file)| {
        let file = format!("bootstrap.servers={}\n{file}", secured.address(listener));
        let weir = with_file(secured, "serve", &file, "").started();
        round_trip(&weir);
        assert!(!weir.output().contains("not used"), "{}", weir.output());
        assert_discreet(&weir.output());
    });

    // With the system's authorities, and with all that the client can log.
    let mut weir = with_file(
        secured,
        "serve",
        &format!("{CLOUD}bootstrap.servers=SASL_SSL://{}", secured.address(Login)),
        "",
    );
    weir.environment = vec![
        ("KAFKA_PASSWORD", password.into()),
        ("SSL_CERT_FILE", pki.path("ca.pem")),
        ("WEIR_X", "debug=conf,security,broker".into()),
        ("WEIR_LOG", "debug".into()),
    ];
    let weir = weir.started();
    round_trip(&weir);
    assert_eq!(weir.output().matches(CLOUD_WARNING).count(), 1);
    assert_discreet(&weir.output());

    // The command line wins over the file.
    let file = format!(
        "bootstrap.servers={}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.truststore.location=PKI/missing.jks\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=\"admin\" password=\"old\";",
        secured.address(Tls)
    );
    let command = format!(
        "serve --brokers {} -X sasl.mechanisms=SCRAM-SHA-512 -X sasl.password={password} -X ssl.ca.location={}",
        secured.address(Login),
        pki.path("ca.pem")
    );
    round_trip(&with_file(secured, &command, &file, "").started());
}

/// Has a JKS keystore refused, runs the command that the refusal gives, and returns the path of the new store.
fn converted(secured: &Secured) -> String {
    let pki = &secured.pki;
    pki.keytool("-importkeystore -srckeystore client.p12 -destkeystore java.jks -deststoretype JKS");
    let file = "security.protocol=SSL\nssl.keystore.location=PKI/java.jks";
    let mut weir = with_file(secured, &format!("serve --brokers {}", secured.address(Mutual)), file, "");
    weir.spawn();
    assert!(!weir.await_exit().success());
    let said = weir.output();
    let start = format!(
        "weir: client.properties, line 2: ssl.keystore.location: {} is a JKS store",
        pki.path("java.jks")
    );
    assert!(said.starts_with(&start), "{said}");
    pki.keytool(said.split('`').nth(1).unwrap().strip_prefix("keytool ").unwrap());
    pki.path("java.p12")
}

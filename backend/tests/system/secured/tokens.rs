//! OAUTHBEARER, with tokens that expire while Weir runs.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use weir_harness::{Consumer, Issuer, Listener, Secured, until, wait};

use super::{assert_discreet, with_file};

/// As Kafka's manual has it.
pub fn client_credentials(issuer: &Issuer) -> String {
    format!(
        r#"security.protocol=SASL_SSL
ssl.ca.location=PKI/ca.pem
sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.oauthbearer.token.endpoint.url={}
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
  clientId="admin" clientSecret="{}" scope="kafka" extension_logicalCluster="lkc-1" \
  ssl.truststore.location="PKI/ca.pem";
"#,
        issuer.url,
        Issuer::SECRET
    )
}

pub fn they_are_renewed(secured: &Secured) {
    secured.broker.create_topic("renewed", 1);
    let issuer = Issuer::start(&secured.pki, Duration::from_secs(12));
    let command = format!("serve --brokers {} -X session.timeout.ms=30000", secured.address(Listener::Login));
    let pipeline = "[[pipeline]]\nname = 'renewing'\ntopic = 'renewed'\nemit = '1s'";
    let weir = with_file(secured, &command, &client_credentials(&issuer), pipeline).started();
    let consumer =
        Consumer::create(&weir, "renewing", json!({ "format": "json", "auto.offset.reset": "earliest" }));
    consumer.subscribe(&["renewed"]);
    // Through the same producer, consumer, group member, reader and writer each time.
    let flows = |number: u64| {
        assert_eq!(
            weir.produce("renewed", json!([{ "value": { "n": number } }])).offsets()[0]["offset"],
            number - 1
        );
        assert_eq!(consumer.at_least(1)[0].value, json!({ "n": number }));
        wait("it to be counted", || weir.pipeline("renewing").records == number);
    };
    let published = || secured.broker.read("renewing_totals").len();
    flows(1);
    wait("it to be published", || published() > 0);

    // The broker ends each session that still rests on one of these.
    let (before, (_, last_expiry)) = (published(), issuer.issued().pop().unwrap());
    let tokens =
        until("the tokens so far to expire", || (Timestamp::now() > last_expiry).then(|| issuer.issued()));
    flows(2);
    wait("it to be published", || published() > before);
    // One token serves all clients, for half of its life.
    assert!(
        tokens.len() > 1 && tokens.windows(2).all(|pair| pair[1].1.duration_since(pair[0].1).as_secs() >= 5)
    );
    let log = weir.output();
    assert!(tokens.iter().all(|(token, _)| !log.contains(token)));
    assert_discreet(&log);
}

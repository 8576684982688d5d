//! How to log in.

use anyhow::{Context, Result, bail, ensure};
use openssl::x509::X509;
use reqwest::Url;

use super::given::{Given, MEANINGLESS, Property};
use super::{Properties, jaas, stores};

const MECHANISMS: [&str; 4] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", OAUTH];
const OAUTH: &str = "OAUTHBEARER";
const CHOICE: &str = "Weir logs in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER";
const MODULES: [&str; 3] = ["PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule"];

const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const CLIENT_ID: &str = "sasl.oauthbearer.client.id";
const CLIENT_SECRET: &str = "sasl.oauthbearer.client.secret";
const SCOPE: &str = "sasl.oauthbearer.scope";
const EXTENSIONS: &str = "sasl.oauthbearer.extensions";
// Only a login module's options stand for these three.
const AUDIENCE: &str = "sasl.oauthbearer.audience";
const TRUST_PASSWORD: &str = "https.ca.password";
const TRUST_TYPE: &str = "https.ca.type";

/// The property that each option of a login module stands for. Strimzi's options begin with `oauth.`.
const OPTIONS: [(&str, &str); 13] = [
    ("username", "sasl.username"),
    ("password", "sasl.password"),
    ("clientId", CLIENT_ID),
    ("client.id", CLIENT_ID),
    ("clientSecret", CLIENT_SECRET),
    ("client.secret", CLIENT_SECRET),
    ("scope", SCOPE),
    ("audience", AUDIENCE),
    ("token.endpoint.uri", URL),
    ("ssl.truststore.location", "https.ca.location"),
    ("ssl.truststore.certificates", "https.ca.pem"),
    ("ssl.truststore.password", TRUST_PASSWORD),
    ("ssl.truststore.type", TRUST_TYPE),
];

/// The values of each that ask for what Weir does: the client credentials grant. A class may be in any package.
const GRANT: [(&str, &[&str]); 4] = [
    (
        "sasl.login.callback.handler.class",
        &["OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler"],
    ),
    ("sasl.oauthbearer.jwt.retriever.class", &["ClientCredentialsJwtRetriever", "DefaultJwtRetriever"]),
    ("sasl.oauthbearer.grant.type", &["client_credentials"]),
    ("sasl.oauthbearer.method", &["oidc"]),
];

/// How the names begin that time Java's own refreshing, or are for brokers.
const IDLE: [&str; 10] = [
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.login.connect.",
    "sasl.login.read.",
    "sasl.enabled.mechanisms",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.clock.",
    "sasl.oauthbearer.scope.claim.",
    "sasl.oauthbearer.sub.claim.",
];

#[derive(Clone)]
pub struct Sasl {
    pub mechanism: &'static str,
    /// With OAUTHBEARER.
    pub credentials: Option<Credentials>,
}

/// What a token endpoint is asked with.
#[derive(Clone)]
pub struct Credentials {
    pub url: Url,
    pub client_id: String,
    pub client_secret: String,
    /// Whether those two are URL-encoded in the header, as RFC 6749 says and Kafka's clients by default do not.
    pub is_encoded: bool,
    /// Beside the grant's type.
    pub form: Vec<(&'static str, String)>,
    /// For the broker, with each token.
    pub extensions: Vec<(String, String)>,
    /// In place of the system's.
    pub authorities: Option<Vec<X509>>,
}

pub fn take(given: &mut Given, properties: &mut Properties) -> Result<Sasl> {
    let chosen =
        given.take("sasl.mechanism")?.with_context(|| format!("sasl.mechanism is not set: {CHOICE}"))?;
    let Some(mechanism) = MECHANISMS.into_iter().find(|mechanism| chosen.is(mechanism)) else {
        bail!("{chosen}: {CHOICE}, and neither with Kerberos nor with AWS IAM");
    };
    spread_options(given)?;
    properties.push(("sasl.mechanism".into(), mechanism.into()));
    let credentials = (mechanism == OAUTH).then(|| take_credentials(given)).transpose()?;
    if credentials.is_none() {
        for (name, option) in [("sasl.username", "username"), ("sasl.password", "password")] {
            properties.push((name.into(), require(given, mechanism, name, option)?.value));
        }
    }
    given.set_aside(MEANINGLESS, |name| IDLE.iter().any(|idle| name.starts_with(idle)));
    let others: &[_] = if mechanism == OAUTH {
        &["sasl.username", "sasl.password"]
    } else {
        &["sasl.oauthbearer.", "https."]
    };
    given.set_aside(&format!("sasl.mechanism is {mechanism}"), |name| {
        others.iter().chain(&["sasl.kerberos."]).any(|other| name.starts_with(other))
    });
    Ok(Sasl { mechanism, credentials })
}

fn require(given: &mut Given, mechanism: &str, name: &str, option: &str) -> Result<Property> {
    let found = given.take(name)?.filter(|found| !found.value.is_empty());
    found.with_context(|| format!("sasl.mechanism={mechanism} needs {name}, or {option} in sasl.jaas.config"))
}

/// Turns the options in `sasl.jaas.config` into properties.
fn spread_options(given: &mut Given) -> Result<()> {
    let Some(mut line) = given.take_raw("sasl.jaas.config").filter(|line| !line.value.is_empty()) else {
        return Ok(());
    };
    // A placeholder within the line is filled in later, so that its secret needs no escapes.
    if line.value.starts_with("${") {
        line = given.expand(line)?;
    }
    let Some(jaas::Login { module, options }) = jaas::parse(&line.value) else {
        bail!(
            r#"{line}: write one login module, as in: PlainLoginModule required username="…" password="…";"#
        );
    };
    ensure!(MODULES.contains(&module.as_str()), "{line}: Weir cannot run the Java class {module}; {CHOICE}");
    for (option, value) in options {
        let bare = option.strip_prefix("oauth.").unwrap_or(&option);
        let extension = bare.strip_prefix("extension_").or(bare.strip_prefix("sasl.extension."));
        match (OPTIONS.iter().find(|(known, _)| *known == bare), extension) {
            (Some((_, name)), _) => given.add(line.option(&option, name, value)),
            (_, Some(extension)) => {
                given.add(line.option(&option, &format!("{EXTENSIONS}.{extension}"), value))
            }
            // The last comes with a broker's own line, which is often copied whole.
            _ if ["serviceName", "ssl.protocol"].contains(&bare) || option.starts_with("user_") => {
                given.note(MEANINGLESS, line.option(&option, "", value))
            }
            _ => bail!("{line}: Weir cannot honour the option {option}"),
        }
    }
    Ok(())
}

fn take_credentials(given: &mut Given) -> Result<Credentials> {
    for (name, known) in GRANT {
        if let Some(asked) = given.take(name)? {
            let is_known = asked
                .value
                .rsplit('.')
                .next()
                .is_some_and(|last| known.iter().any(|one| one.eq_ignore_ascii_case(last)));
            ensure!(
                is_known,
                "{asked}: Weir gets its tokens with client credentials only; give {}",
                known[0]
            );
        }
    }
    let address = given.take(URL)?.with_context(|| format!("sasl.mechanism={OAUTH} needs {URL}"))?;
    let url = Url::parse(&address.value).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut form = Vec::new();
    for (field, name) in [("scope", SCOPE), ("audience", AUDIENCE)] {
        form.extend(given.take(name)?.map(|found| (field, found.value)));
    }
    stores::take_type(given, TRUST_TYPE)?;
    let password = given.take(TRUST_PASSWORD)?;
    let trust = given.take_any(&["https.ca.pem", "https.ca.location"])?.filter(|trust| !trust.is("probe"));
    Ok(Credentials {
        url: url.with_context(|| format!("{address}: give an https:// or http:// URL"))?,
        client_id: require(given, OAUTH, CLIENT_ID, "clientId")?.value,
        client_secret: require(given, OAUTH, CLIENT_SECRET, "clientSecret")?.value,
        is_encoded: given.take("sasl.oauthbearer.header.urlencode")?.is_some_and(|flag| flag.is("true")),
        form,
        extensions: take_extensions(given)?,
        authorities: trust.map(|trust| stores::authorities(&trust, password.as_ref())).transpose()?,
    })
}

fn take_extensions(given: &mut Given) -> Result<Vec<(String, String)>> {
    if let Some(list) = given.take(EXTENSIONS)? {
        for pair in list.value.split(',') {
            let (key, value) =
                pair.split_once('=').with_context(|| format!("{list}: write KEY=VALUE,KEY=VALUE"))?;
            given.add(list.option(key.trim(), &format!("{EXTENSIONS}.{}", key.trim()), value.trim().into()));
        }
    }
    let mut extensions = Vec::new();
    while let Some(key) = given.first_after(&format!("{EXTENSIONS}.")) {
        let Some(extension) = given.take(&format!("{EXTENSIONS}.{key}"))? else { continue };
        // RFC 7628. The client would refuse every token that came with another.
        let is_legal = !["", "auth"].contains(&key.as_str())
            && key.chars().all(|c| c.is_ascii_alphabetic())
            && extension.value.chars().all(|c| matches!(c, ' '..='~'));
        ensure!(
            is_legal,
            "{extension}: an extension has a name of letters, other than auth, and a value in ASCII"
        );
        extensions.push((key, extension.value));
    }
    Ok(extensions)
}

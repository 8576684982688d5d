//! A browser's session: a ticket that is signed with the token it was given for.
//!
//! So it holds on every instance and through a restart, needs no database to be checked, and ends when the token is
//! changed. Only signing out is stored.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::{Mutex, RwLock};

use super::tokens::Token;
use super::{Caller, Tokens};
use crate::record::{Millis, Time};
use crate::store::{Store, random_id, sessions};

pub const SESSION_LASTS: Millis = Millis::MINUTE.times(12 * 60);

#[derive(Clone, Debug)]
pub struct Session {
    id: String,
    expires: Time,
}

pub struct Sessions {
    store: Arc<Store>,
    installation: String,
    ended: RwLock<HashSet<String>>,
    loading: Mutex<()>,
}

impl Sessions {
    pub fn new(store: Arc<Store>) -> Result<Self> {
        Ok(Self {
            installation: store.installation()?,
            ended: store.read(sessions::ended)?.into(),
            loading: Mutex::default(),
            store,
        })
    }

    /// Cookies know no ports, so two installations on one host need names of their own.
    pub fn cookie_name(&self) -> String {
        format!("weir-{}", &self.installation[..self.installation.len().min(4)])
    }

    /// Returns the ticket.
    pub fn begin(&self, token: &Token, now: Time) -> String {
        let claim = format!("{}.{}", random_id(), (now + SESSION_LASTS).0);
        format!("{claim}.{}", BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.key(token), claim.as_bytes())))
    }

    pub fn check(&self, ticket: &str, tokens: &Tokens, now: Time) -> Option<(Arc<Caller>, Session)> {
        let (claim, signature) = ticket.rsplit_once('.')?;
        let ((id, expires), signature) =
            (claim.split_once('.')?, BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?);
        let has_signed =
            |token: &&Token| hmac::verify(&self.key(token), claim.as_bytes(), &signature).is_ok();
        let session = Session { id: id.into(), expires: Time(expires.parse().ok()?) };
        let caller = tokens.all.iter().find(has_signed)?.caller.clone();
        self.holds(&session, now).then_some((caller, session))
    }

    pub fn holds(&self, session: &Session, now: Time) -> bool {
        now < session.expires && !self.ended.read().contains(&session.id)
    }

    pub fn end(&self, session: &Session) -> Result<()> {
        self.store.write(|tx| sessions::end(tx, &session.id, session.expires, Time::now()))?;
        self.load()
    }

    /// Learns of those that were ended on other instances.
    pub fn refresh(&self) -> Result<()> {
        if self.store.is_shared() { self.load() } else { Ok(()) }
    }

    fn load(&self) -> Result<()> {
        // One at a time, or an older reading could bring a session back.
        let _turn = self.loading.lock();
        let ended = self.store.read(sessions::ended)?;
        *self.ended.write() = ended;
        Ok(())
    }

    fn key(&self, token: &Token) -> hmac::Key {
        let parts = [token.digest.as_ref(), self.installation.as_bytes(), token.caller.name.as_bytes()];
        hmac::Key::new(hmac::HMAC_SHA256, &parts.concat())
    }
}

#[cfg(test)]
mod tests {
    use weir_shared::access::Role;

    use super::*;
    use crate::access::{Secret, TokenEntry, Topics};
    use crate::store::Address;

    fn tokens(secret: &str) -> Tokens {
        let secret = Secret::new(secret).unwrap();
        Tokens::new(
            vec![TokenEntry { name: "t".into(), secret, role: Role::Viewer, topics: Topics::default() }],
            None,
        )
        .unwrap()
    }

    #[test]
    fn a_ticket_holds_until_it_expires_is_ended_or_its_token_changes() {
        let folder = tempfile::tempdir().unwrap();
        let open = |name| Arc::new(Store::open(Address::Sqlite(folder.path().join(name))).unwrap());
        let (store, own, now) = (open("a.db"), tokens("one"), Time::now());
        let sessions = Sessions::new(store.clone()).unwrap();
        let [ticket, other] = [(); 2].map(|()| sessions.begin(own.find("one").unwrap(), now));

        let (caller, session) = sessions.check(&ticket, &own, now + SESSION_LASTS - Millis(1)).unwrap();
        assert_eq!(caller.name, "t");
        assert!(sessions.check(&ticket, &own, now + SESSION_LASTS).is_none());
        assert!(sessions.check(&ticket.replacen('.', ".9", 1), &own, now).is_none());
        assert!(sessions.check(&ticket, &tokens("two"), now).is_none());
        assert!(Sessions::new(open("b.db")).unwrap().check(&ticket, &own, now).is_none());

        sessions.end(&session).unwrap();
        for sessions in [&sessions, &Sessions::new(store).unwrap()] {
            assert!(
                sessions.check(&ticket, &own, now).is_none() && sessions.check(&other, &own, now).is_some()
            );
        }
    }
}

//! How much may come in: the rate of requests, the size of one body, and that of all bodies together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::EXPECT;
use futures_util::StreamExt;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Rejection;
use crate::gateway::Config;

/// The requests that are being served may hold this many bodies of the largest size, or of the default size.
const BODIES_AT_ONCE: usize = 16;
/// A body of up to this takes none of that room, so that large ones which stall cannot stop the usual ones.
const SMALL_BYTES: usize = 64 << 10;
const BODY_WITHIN: Duration = Duration::from_secs(60);
/// Many clients read no answer before they have sent everything, so this much of a refused body is read and dropped.
const DRAINED_BYTES_MAX: usize = 64 << 20;

pub struct Intake {
    /// A second's worth may come at once.
    rate: Option<DefaultDirectRateLimiter>,
    body_bytes_max: usize,
    room: Arc<Semaphore>,
}

/// A request's part of the room, until it is answered.
pub type Share = Option<OwnedSemaphorePermit>;

impl Intake {
    pub fn new(config: &Config) -> Self {
        Self {
            rate: config.max_requests_per_second.map(|rate| RateLimiter::direct(Quota::per_second(rate))),
            body_bytes_max: config.max_body.0,
            room: Semaphore::new(BODIES_AT_ONCE * config.max_body.0.max(Config::default().max_body.0)).into(),
        }
    }

    pub async fn admit(&self, headers: &HeaderMap, body: Body) -> Result<(Vec<u8>, Share), Rejection> {
        let declared = body.size_hint().lower() as usize;
        let mut taken =
            self.check_rate().and_then(|()| self.check_size(declared)).map(|()| (Vec::new(), None));
        if taken.is_err() && (headers.contains_key(EXPECT) || declared > DRAINED_BYTES_MAX) {
            return taken;
        }
        let (mut pieces, mut drained) = (body.into_data_stream(), 0);
        let read = async {
            while let Some(piece) = pieces.next().await {
                let piece = piece.map_err(|error| Rejection::new(400, error))?;
                taken = taken.and_then(|(bytes, share)| self.add(bytes, share, &piece));
                drained += if taken.is_err() { piece.len() } else { 0 };
                if drained > DRAINED_BYTES_MAX {
                    break;
                }
            }
            taken
        };
        let late = |_| Rejection::new(408, format!("the body has not come within {BODY_WITHIN:?}"));
        tokio::time::timeout(BODY_WITHIN, read).await.map_err(late)?
    }

    fn add(&self, mut bytes: Vec<u8>, share: Share, piece: &[u8]) -> Result<(Vec<u8>, Share), Rejection> {
        self.check_size(bytes.len() + piece.len())?;
        bytes.extend_from_slice(piece);
        if bytes.len() <= SMALL_BYTES {
            return Ok((bytes, None));
        }
        let crowded = |_| Rejection::busy("too many large requests are being served", Duration::ZERO);
        let mut more = self.room.clone().try_acquire_many_owned(piece.len() as u32).map_err(crowded)?;
        share.into_iter().for_each(|share| more.merge(share));
        Ok((bytes, Some(more)))
    }

    fn check_rate(&self) -> Result<(), Rejection> {
        let Some(rate) = &self.rate else { return Ok(()) };
        rate.check().map_err(|until| {
            Rejection::busy(
                "more requests have come than max_requests_per_second allows",
                until.wait_time_from(rate.clock().now()),
            )
        })
    }

    fn check_size(&self, bytes: usize) -> Result<(), Rejection> {
        match self.body_bytes_max {
            most if bytes > most => Err(Rejection::new(
                413,
                format!("the body is larger than {most} bytes (max_body); send fewer records at a time"),
            )),
            _ => Ok(()),
        }
    }
}

//! Weir: exact window statistics and safe replay for Apache Kafka.
//!
//! Dependencies point down this list; `docs/architecture.md` gives the reasons behind it.
//!
//! | Layer | Modules |
//! |---|---|
//! | The program | [`cli`], [`app`] |
//! | Interfaces | [`http`] |
//! | Features | [`console`], [`gateway`], [`replay`], [`orders`], [`pipeline`] |
//! | What features share | [`access`], [`work`], [`source`], [`topics`], [`bounds`], [`selection`], [`view`], [`refusal`] |
//! | The outside | [`kafka`], [`store`], [`web`], [`sandbox`] |
//! | Pure values | [`record`], [`spelling`] |

pub mod access;
pub mod app;
pub mod bounds;
pub mod cli;
pub mod console;
pub mod gateway;
pub mod http;
pub mod kafka;
pub mod orders;
pub mod pipeline;
pub mod record;
pub mod refusal;
pub mod replay;
pub mod sandbox;
pub mod selection;
pub mod source;
pub mod spelling;
pub mod store;
pub mod topics;
pub mod view;
pub mod web;
pub mod work;

/// That this process may use.
fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

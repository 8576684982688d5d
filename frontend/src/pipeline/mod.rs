//! Defining a pipeline, and steering one.

mod actions;
mod draft;
mod form;
mod notes;
mod preview;

pub use actions::Actions;
pub use draft::Draft;
pub use form::Fields;
pub use notes::Notes;
pub use preview::PreviewCard;

pub fn address(name: &str) -> String {
    format!("ui/pipelines/{name}")
}

//! What someone who has mistyped a name most likely meant.

pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let bare = |name: &str| name.replace(['_', '-', '.'], "").to_lowercase();
    let distances = known.into_iter().map(|name| (strsim::osa_distance(&bare(given), &bare(name)), name));
    distances.min().filter(|(distance, _)| *distance <= (given.len() / 4).clamp(1, 2)).map(|(_, name)| name)
}

/// Serde's complaint of an unknown field or variant lists all that it knows. This names the nearest instead.
pub fn with_suggestion(complaint: &str) -> String {
    let suggest = || {
        let (mistake, known) =
            complaint.split_once("`, expected ").filter(|_| complaint.starts_with("unknown "))?;
        let meant = nearest(mistake.split_once('`')?.1, known.split('`').skip(1).step_by(2))?;
        Some(format!("{mistake}`; did you mean `{meant}`?"))
    };
    suggest().unwrap_or_else(|| complaint.into())
}

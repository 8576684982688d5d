//! What the dashboard and the command line both say of a replay.

use std::fmt;

use super::{Cells, Downstream, Failure, FailureKind, Finding, Preview, Replay, Target};
use crate::numbers::{counted, grouped, roughly};

pub const READ_COMMITTED: &str = "Each record arrives once for consumers with isolation.level=read_committed. Java's \
    default is read_uncommitted, which after a crash also sees the records of an aborted transaction.";

impl Replay {
    /// `1,200 sent · 3 refused`.
    pub fn outcome(&self) -> String {
        let number = |count: u64, what: &str| format!("{} {what}", grouped(count));
        let if_any = |count: u64, what: &str| (count > 0).then(|| number(count, what));
        let processed = self.processed_records;
        let own = match (&self.request.target, self.audit) {
            (_, Some(audit)) if audit.windows == 0 && !self.status.is_over() => {
                vec![Some(number(processed, "read"))]
            }
            (_, Some(audit)) => vec![
                Some(counted(audit.windows, "window")),
                Some(counted(audit.differences, "difference")),
                if_any(audit.repaired, "repaired"),
                if_any(audit.unverifiable_windows, "unverifiable"),
            ],
            (Target::Orders {}, _) => vec![
                Some(number(processed, "read")),
                Some(number(self.recorded_orders, "recovered")),
                if_any(self.unreadable_records, "not orders"),
            ],
            (Target::Count {}, _) => vec![Some(number(processed, "counted"))],
            _ => vec![Some(number(processed, "sent"))],
        };
        let failed =
            [if_any(self.refused_records, "refused"), if_any(self.unevaluable_records, "unevaluable")];
        own.into_iter().chain(failed).flatten().collect::<Vec<_>>().join(" · ")
    }
}

impl Preview {
    pub fn size(&self) -> String {
        format!("{}{}", if self.exact { "" } else { "About " }, counted(self.records, "record"))
    }

    pub fn time(&self) -> String {
        match self.seconds_at_least {
            true if self.seconds < 1.0 => "Seconds, or as the target allows".into(),
            true => format!("At least {}", roughly(self.seconds)),
            false => format!("About {}", roughly(self.seconds)),
        }
    }

    /// The warnings, and what the counts have to warn of.
    pub fn cautions(&self) -> impl Iterator<Item = String> {
        let seen = counted(self.scanned_records, "record");
        let counts = [
            (self.refused_records, "would be refused, and listed on the job"),
            (self.unevaluable_records, "would not be sent, because the filter cannot be evaluated on them"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        self.warnings.iter().cloned().chain(
            counts.map(move |(count, what)| format!("Of {seen} looked at, {} {what}.", grouped(count))),
        )
    }
}

impl Downstream {
    pub fn standing(&self) -> String {
        let members = match self.members {
            0 => "not running".into(),
            members => counted(members as u64, "member"),
        };
        format!(
            "{members}, {}",
            self.lag.map_or("no offsets yet".into(), |lag| format!("lag {}", grouped(lag)))
        )
    }
}

impl FailureKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Unevaluable => "unevaluable",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "partition {}, offset {}, {}: {}",
            self.partition,
            self.offset,
            self.kind.word(),
            self.reason
        )
    }
}

impl Finding {
    /// Each column that differs, with what the table has and what it should have.
    pub fn cells(&self) -> impl Iterator<Item = (&str, Option<&str>, Option<&str>)> {
        let (stored, expected) = match self {
            Self::Changed { stored, expected } => (Some(stored), Some(expected)),
            Self::Missing { expected } => (None, Some(expected)),
            Self::Extra { stored } => (Some(stored), None),
            Self::Unverifiable { .. } => (None, None),
        };
        fn cell<'a>(cells: Option<&'a Cells>, column: &str) -> Option<&'a str> {
            cells?.get(column).map(String::as_str)
        }
        let columns = stored.or(expected).into_iter().flat_map(Cells::keys);
        columns
            .map(move |column| (column.as_str(), cell(stored, column), cell(expected, column)))
            .filter(|(_, a, b)| a != b)
    }
}

//! A client of the console's calls.

use weir_shared::console::{End, Line, RecordView};

use crate::{Reply, Weir};

impl Weir {
    /// The records of a read that must come to its one end.
    #[track_caller]
    pub fn read(&self, topic: &str, parameters: &[(&str, &str)]) -> (Vec<RecordView>, End) {
        let reply = self.get(&with_query(&format!("/api/topics/{topic}/records"), parameters));
        assert_eq!(reply.status, 200, "{}", reply.text);
        let mut lines: Vec<Line> =
            reply.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let Some(Line::End(end)) = lines.pop() else { panic!("there is no end: {:.500}", reply.text) };
        let record = |line| match line {
            Line::Record(record) => Some(record),
            Line::Progress(_) => None,
            other => panic!("{other:?} comes before the end"),
        };
        (lines.into_iter().filter_map(record).collect(), end)
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.try_request("DELETE", path, &[], "").unwrap()
    }

    /// Searches, pages and live tails.
    pub fn reads_running(&self) -> usize {
        self.get("/metrics")
            .text
            .lines()
            .find_map(|line| line.strip_prefix("weir_console_reads ")?.parse().ok())
            .unwrap()
    }
}

pub fn with_query(path: &str, parameters: &[(&str, &str)]) -> String {
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish())
}

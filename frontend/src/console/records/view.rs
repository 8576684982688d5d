//! What the URL says is on show, and the requests that follow from it. Pure.

use weir_shared::console::{Search, parse_hex};

use crate::console::address::{Parameters, link};

pub const PAGE: usize = 50;
pub const MATCHES: usize = 300;
/// Of each part of a record in the list.
const CUT: &str = "400";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Browse,
    Search,
    Live,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub topic: String,
    pub parameters: Parameters,
}

/// A key as it is typed, in one of the ways that producers write keys.
pub fn key_bytes(text: &str, kind: &str) -> Result<Vec<u8>, String> {
    let whole = || format!("The key `{text}` is not a whole number of that size.");
    match kind {
        "json" => Ok(serde_json::to_vec(text).unwrap_or_default()),
        "int32" => text.trim().parse::<i32>().map(|number| number.to_be_bytes().into()).map_err(|_| whole()),
        "int64" => text.trim().parse::<i64>().map(|number| number.to_be_bytes().into()).map_err(|_| whole()),
        "hex" => {
            parse_hex(text).ok_or_else(|| format!("The key `{text}` is not pairs of hexadecimal digits."))
        }
        _ => Ok(text.into()),
    }
}

impl View {
    pub fn get(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    pub fn mode(&self) -> Mode {
        match () {
            () if self.has("live") => Mode::Live,
            () if ["contains", "filter", "key"].iter().any(|name| self.has(name)) => Mode::Search,
            () => Mode::Browse,
        }
    }

    /// Whether the oldest record is on top, as it is when a start has been chosen.
    pub fn is_ascending(&self) -> bool {
        match self.mode() {
            Mode::Browse => self.has("at") || self.has("from"),
            mode => mode == Mode::Search,
        }
    }

    fn search(&self) -> Result<Search, String> {
        let given = |name| self.has(name).then(|| self.get(name).to_owned());
        Ok(Search {
            contains: given("contains"),
            ignore_case: !self.has("case"),
            key: given("key").map(|key| key_bytes(&key, self.get("keyAs"))).transpose()?,
            filter: given("filter"),
        })
    }

    fn records(&self, more: &[(&str, &str)]) -> Result<String, String> {
        let key: String = self.search()?.key.iter().flatten().map(|byte| format!("{byte:02x}")).collect();
        let ignores_case = if self.has("contains") && !self.has("case") { "true" } else { "" };
        let own = [
            ("keyPartition", if key.is_empty() { "" } else { self.get("keyPartition") }),
            ("keyHex", &key),
            ("ignoreCase", ignores_case),
        ];
        let same = ["partitions", "contains", "filter"].map(|name| (name, self.get(name)));
        Ok(link(
            &format!("api/topics/{}/records", self.topic),
            same.into_iter().chain(own).chain(more.iter().copied()),
        ))
    }

    pub fn list(&self) -> Result<String, String> {
        let (from, to, cut) = (("from", self.get("from")), ("to", self.get("to")), ("cut", CUT));
        let after = ("after", if self.has("after") { self.get("after") } else { self.get("at") });
        let limit = if self.mode() == Mode::Search { MATCHES } else { PAGE }.to_string();
        match self.mode() {
            Mode::Live => self.records(&[("follow", "true"), cut]),
            Mode::Search => self.records(&[from, to, after, ("limit", &limit), cut]),
            Mode::Browse if self.reads_back() => self.records(&[
                from,
                to,
                ("before", self.get("before")),
                ("page", "newest"),
                ("limit", &limit),
                cut,
            ]),
            Mode::Browse => self.records(&[from, to, after, ("page", "oldest"), ("limit", &limit), cut]),
        }
    }

    /// Whether a page's records come newest first.
    pub fn reads_back(&self) -> bool {
        self.has("before") || !["after", "at", "from"].iter().any(|name| self.has(name))
    }

    /// Where an export and a replay begin. A live tail has no range.
    fn start(&self) -> Option<(&str, &str)> {
        (self.mode() != Mode::Live).then(|| ("from", self.get(if self.has("at") { "at" } else { "from" })))
    }

    /// Every match in the range, and not only those on show.
    pub fn export(&self, format: &str) -> Option<String> {
        self.records(&[self.start()?, ("to", self.get("to")), ("format", format)]).ok()
    }

    pub fn timeline(&self) -> String {
        link(
            &format!("api/topics/{}/timeline", self.topic),
            ["partitions", "from", "to"].map(|name| (name, self.get(name))),
        )
    }

    /// The same records as the export's. `key_partition` is the one that the server has named.
    pub fn replay(&self, key_partition: Option<i32>) -> Option<String> {
        let filter = self.search().ok()?.as_filter().unwrap_or_default();
        let partitions = if self.has("key") && self.has("keyPartition") {
            key_partition?.to_string()
        } else {
            self.get("partitions").into()
        };
        let range = [("partitions", &*partitions), self.start()?, ("to", self.get("to"))];
        Some(link("ui/replays/new", [("topic", &*self.topic), ("filter", &filter)].into_iter().chain(range)))
    }

    /// The partition and offset of the record in the panel.
    pub fn open(&self) -> Option<(i32, i64)> {
        let (partition, offset) = self.get("open").split_once('-')?;
        partition.parse().ok().zip(offset.parse().ok())
    }
}

/// One record, as a file has it.
pub fn one_record(topic: &str, (partition, offset): (i32, i64), cut: &str) -> String {
    let [after, before] = [offset, offset.saturating_add(1)].map(|offset| format!("{partition}={offset}"));
    link(
        &format!("api/topics/{topic}/records"),
        [
            ("partitions", &*partition.to_string()),
            ("after", &after),
            ("before", &before),
            ("format", "export"),
            ("cut", cut),
        ],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(query: &str) -> View {
        View {
            topic: "t".into(),
            parameters: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        }
    }

    #[test]
    fn paging_keeps_its_direction_and_a_search_its_range() {
        let list =
            |query| view(query).list().unwrap().replace("api/topics/t/records?", "").replace("&cut=400", "");
        assert_eq!(list("open=0-1"), "page=newest&limit=50");
        assert_eq!(list("at=noon&before=0"), "before=0&page=newest&limit=50");
        assert_eq!(list("at=noon&after=0"), "after=0&page=oldest&limit=50");
        assert_eq!(list("key=-2&keyAs=int32&from=noon"), "keyHex=fffffffe&from=noon&limit=300");
        assert_eq!(list("live=1&contains=a&from=noon"), "contains=a&ignoreCase=true&follow=true");
        assert_eq!(
            view("key=k&keyPartition=1&at=noon").replay(Some(3)).unwrap(),
            "ui/replays/new?topic=t&filter=keyIs%28b%27k%27%29&partitions=3&from=noon"
        );
        assert_eq!((view("live=1").replay(None), view("live=1").export("csv")), (None, None));
        assert!(view("key=x&keyAs=int64").list().is_err());
    }
}

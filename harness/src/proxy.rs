//! A client of the REST Proxy calls.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Reply, Weir, until};

pub const V2: &str = "application/vnd.kafka.v2+json";
pub const JSON: &str = "application/vnd.kafka.json.v2+json";
pub const BINARY: &str = "application/vnd.kafka.binary.v2+json";

/// A consumer instance.
pub struct Consumer<'a> {
    weir: &'a Weir,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Consumed {
    pub topic: String,
    pub key: Value,
    pub value: Value,
    pub partition: i32,
    pub offset: i64,
}

impl Reply {
    /// The status and code of what must be one of the protocol's errors.
    #[track_caller]
    pub fn code(&self) -> (u16, u64) {
        let body: Value = serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{self:?}"));
        assert!(body["message"].is_string(), "{self:?}");
        (self.status, body["error_code"].as_u64().unwrap())
    }

    /// Of each record that was to be written.
    #[track_caller]
    pub fn offsets(&self) -> Vec<Value> {
        let body: Value = serde_json::from_str(&self.text).unwrap();
        body["offsets"].as_array().unwrap_or_else(|| panic!("{self:?}")).clone()
    }
}

impl Weir {
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &str) -> Reply {
        self.try_request(method, path, &[("content-type", content_type)], body).unwrap()
    }

    /// In the format `json`.
    pub fn produce(&self, topic: &str, records: Value) -> Reply {
        self.send("POST", &format!("/topics/{topic}"), JSON, &json!({ "records": records }).to_string())
    }
}

impl<'a> Consumer<'a> {
    #[track_caller]
    pub fn create(weir: &'a Weir, group: &str, settings: Value) -> Self {
        let made: Value = weir.send("POST", &format!("/consumers/{group}"), V2, &settings.to_string()).ok();
        let path =
            made["base_uri"].as_str().unwrap().strip_prefix(&format!("http://{}", weir.address)).unwrap();
        Self { weir, path: path.into() }
    }

    /// `null` is no body.
    pub fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.weir.send(method, &format!("{}{path}", self.path), V2, &body)
    }

    #[track_caller]
    pub fn tell(&self, path: &str, body: Value) -> &Self {
        let reply = self.call("POST", path, body);
        assert_eq!((reply.status, reply.text.as_str()), (204, ""));
        self
    }

    #[track_caller]
    pub fn subscribe(&self, topics: &[&str]) -> &Self {
        self.tell("/subscription", json!({ "topics": topics }))
    }

    #[track_caller]
    pub fn seek(&self, topic: &str, partition: i32, offset: i64) -> &Self {
        self.tell(
            "/positions",
            json!({ "offsets": [{ "topic": topic, "partition": partition, "offset": offset }] }),
        )
    }

    /// Without a body.
    #[track_caller]
    pub fn commit(&self) {
        assert_eq!(self.call("POST", "/offsets", Value::Null).ok::<Value>(), json!([]));
    }

    /// In the instance's own format.
    pub fn poll(&self, query: &str) -> Reply {
        self.weir
            .try_request(
                "GET",
                &format!("{}/records?{query}", self.path),
                &[("accept", "application/json")],
                "",
            )
            .unwrap()
    }

    #[track_caller]
    pub fn records(&self, query: &str) -> Vec<Consumed> {
        self.poll(query).ok()
    }

    /// Over as many calls as it takes.
    #[track_caller]
    pub fn at_least(&self, count: usize) -> Vec<Consumed> {
        let mut all = Vec::new();
        until("the records", || {
            all.extend(self.records(""));
            (all.len() >= count).then(|| all.clone())
        })
    }

    #[track_caller]
    pub fn partitions(&self) -> usize {
        self.call("GET", "/assignments", Value::Null).ok::<Value>()["partitions"].as_array().unwrap().len()
    }

    #[track_caller]
    pub fn delete(&self) {
        assert_eq!(self.call("DELETE", "", Value::Null).status, 204);
    }
}

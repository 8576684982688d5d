//! Every route, against rules that are written here apart from the server's own.

use weir_harness::{Broker, Viewer};

use super::{ask, bearer, guarded};

/// They tell nothing of the cluster.
const PUBLIC: [&str; 6] = [
    "GET /api/ready",
    "GET /ui",
    "GET /ui/{name}",
    "GET /ui/sign-in",
    "POST /ui/sign-in",
    "POST /ui/sign-out",
];
const FOR_ANY_TOKEN: [&str; 5] =
    ["GET /", "POST /", "GET /api/identity", "GET /api/openapi.json", "GET /ui/api"];
const FOR_ADMINS: [&str; 9] = [
    "GET /api/audit-log",
    "POST /api/recover",
    "DELETE /api/pipelines/{name}",
    "POST /api/topics",
    "DELETE /api/topics/{topic}",
    "PATCH /api/topics/{topic}/settings",
    "POST /api/topics/{topic}/partitions",
    "POST /api/topics/{topic}/purge",
    "DELETE /api/groups/{group}",
];

struct Route {
    declared: String,
    request: String,
}

impl Route {
    fn all() -> impl Iterator<Item = Self> {
        weir::http::routes().map(|(method, path)| {
            let parts: Vec<_> =
                path.split('/').map(|part| if part.starts_with('{') { "1" } else { part }).collect();
            Self { declared: format!("{method} {path}"), request: format!("{method} {}", parts.join("/")) }
        })
    }

    fn is_among(&self, list: &[&str]) -> bool {
        list.contains(&self.declared.as_str())
    }

    fn is_under(&self, first: &str) -> bool {
        self.declared.split('/').nth(1) == Some(first)
    }

    fn changes(&self) -> bool {
        match self.declared.starts_with("GET") {
            true => self.is_under("consumers") && self.declared.contains("/records"),
            false => {
                !self.declared.ends_with("preview")
                    && !self.is_among(&PUBLIC)
                    && !self.is_among(&FOR_ANY_TOKEN)
            }
        }
    }

    fn is_for(&self, role: &str) -> bool {
        self.is_among(&FOR_ANY_TOKEN)
            || match role {
                "gateway" => ["brokers", "topics", "consumers"].iter().any(|first| self.is_under(first)),
                "viewer" => !self.changes() && !self.is_under("consumers") && !self.is_among(&FOR_ADMINS),
                "operator" => !self.is_among(&FOR_ADMINS),
                _ => true,
            }
    }
}

#[test]
fn every_route_is_guarded() {
    let broker = Broker::start();
    let weir = guarded(&broker, "serve").started();
    let read_only = guarded(&broker, "serve --read-only").started();
    let granting = guarded(&broker, "serve --anonymous gateway").started();
    assert!(Route::all().count() > 110);
    for route in Route::all().filter(|route| !route.is_among(&PUBLIC)) {
        let (name, status) = (&route.declared, |weir, who| ask(weir, who, &route.request, "").status);
        assert_eq!(
            [status(&weir, ""), status(&weir, "nobody"), status(&granting, "nobody")],
            [401; 3],
            "{name}"
        );
        for role in ["gateway", "viewer", "operator", "admin"] {
            let status = status(&weir, role);
            assert!(status != 401 && status < 500, "{role}: {name} is {status}");
            assert_eq!(status != 403, route.is_for(role), "{role}: {name} is {status}");
        }
        assert_eq!(status(&granting, "") != 401, route.is_for("gateway"), "anonymous: {name}");
        assert_eq!(status(&read_only, "admin") == 403, route.changes(), "--read-only: {name}");
        if name.contains("{topic}") {
            assert_eq!(status(&weir, "billing"), 403, "another's topic: {name}");
        }
        if route.changes() {
            let (method, path) = route.request.split_once(' ').unwrap();
            let foreign =
                weir.try_request(method, path, &[("origin", "https://elsewhere.example")], "").unwrap();
            assert_eq!(foreign.status, 403, "another site: {name}");
        }
    }
    for request in
        ["GET /nothing", "PUT /api/topics", "OPTIONS /topics", "HEAD /api/topics", "GET /ui/topics/a/b/c"]
    {
        assert_eq!(ask(&weir, "", request, "").status, 401, "{request}");
    }
    assert_eq!(ask(&weir, "viewer", "HEAD /consumers/g/instances/i/records", "").status, 403);
    assert_eq!(ask(&weir, "viewer", "PUT /api/topics", "").headers["allow"], "GET,HEAD,POST");
    assert_eq!(
        (ask(&weir, "", "GET /api/ready", "").status, &*ask(&weir, "", "GET /api/ready", "").text),
        (200, "")
    );

    let basic = [("authorization", "Basic YW55OnZpZXdlci1odW50ZXIyLWh1bnRlcjI=")];
    assert!(
        weir.try_request("GET", "/api/identity", &basic, "").unwrap().text.contains(r#""name":"viewer""#)
    );
    assert_eq!(ask(&weir, "", "GET /topics", "").headers["www-authenticate"], r#"Basic realm="Weir""#);
    assert_eq!(Viewer::connect(&weir, &[]).err(), Some(401));
    assert!(Viewer::connect(&read_only, &[("authorization", &bearer("viewer"))]).unwrap().board.read_only);
    // A name that points here is harmless with a token, which no other site has.
    let by_name = |caller| {
        granting.try_request("GET", "/topics", &[("host", "elsewhere.example"), caller], "").unwrap().status
    };
    assert_eq!([by_name(("authorization", &bearer("viewer"))), by_name(("cookie", ""))], [200, 403]);
    assert_eq!(
        (broker.topics().iter().filter(|topic| !topic.starts_with("__")).count(), broker.groups().len()),
        (0, 0)
    );
}

#[test]
fn the_description_has_the_parameters_that_each_route_takes() {
    let broker = Broker::start();
    let weir = crate::quiet_demo(&broker);
    let (document, mut compared) = (weir.get("/api/openapi.json").ok::<serde_json::Value>(), 0);
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let in_query =
                operation["parameters"].as_array().unwrap().iter().filter(|one| one["in"] == "query");
            let mut described: Vec<_> = in_query.map(|one| one["name"].as_str().unwrap()).collect();
            let parts: Vec<_> =
                path.split('/').map(|part| if part.starts_with('{') { "1" } else { part }).collect();
            let reply =
                ask(&weir, "", &format!("{} {}?mistyped=1", method.to_uppercase(), parts.join("/")), "");
            let Some((_, listed)) = reply.text.split_once("no such parameter; this takes ") else {
                assert!(
                    described.is_empty() || path.starts_with("/consumers"),
                    "{method} {path}: {}",
                    reply.text
                );
                continue;
            };
            let mut taken: Vec<_> =
                listed.split('"').next().unwrap().split(", ").filter(|name| *name != "none").collect();
            [&mut taken, &mut described].into_iter().for_each(|names| names.sort_unstable());
            assert_eq!(described, taken, "{method} {path}");
            compared += 1;
        }
    }
    assert!(compared > 30);
}

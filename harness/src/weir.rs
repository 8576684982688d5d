//! A `weir` process, and its HTTP API.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};

use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use weir_shared::Instance;
use weir_shared::orders::OrdersStatus;
use weir_shared::pipeline::{OneOrMany, PipelineStatus, Row, Window, Windows};
use weir_shared::replay::{Failure, Failures, Preview, Replay, ReplayState};

use crate::{Database, Engine, PATIENCE, Sums, Totals, Usage, cents, free_port, until};

/// Dropping it kills the process. A failing test also gets the process's output.
pub struct Weir {
    binary: PathBuf,
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    /// The data directory, which is also where the process runs.
    pub folder: TempDir,
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// Sent with each request that has no `authorization` or `cookie` of its own.
    pub token: Option<String>,

    database: OnceLock<Arc<Database>>,
    process: Option<Child>,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn ok<T: DeserializeOwned>(&self) -> T {
        assert!([200, 201].contains(&self.status), "{} {}", self.status, self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The status and detail of what must be a problem document.
    #[track_caller]
    pub fn problem(&self) -> (u16, String) {
        assert_eq!(self.headers["content-type"], "application/problem+json", "{self:?}");
        let problem: weir_shared::Problem = serde_json::from_str(&self.text).unwrap();
        assert_eq!(problem.status, self.status);
        (problem.status, problem.detail)
    }
}

impl Weir {
    /// Sets up, without starting yet. `config` becomes its `weir.toml`.
    pub fn new(binary: impl AsRef<Path>, command_line: &str, config: &str) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        fs::write(folder.path().join("weir.toml"), config).unwrap();
        let arguments = command_line.split_whitespace().map(String::from).collect();
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let agent = agent.timeout_global(Some(PATIENCE)).build().into();
        Self {
            binary: binary.as_ref().into(),
            arguments,
            environment: Vec::new(),
            folder,
            address,
            token: None,

            database: OnceLock::new(),
            process: None,
            agent,
        }
    }

    /// In place of one of its own.
    pub fn using(self, database: &Arc<Database>) -> Self {
        assert!(self.database.set(database.clone()).is_ok());
        self
    }

    /// Its own is SQLite, unless `WEIR_TEST_DATABASE` names another.
    pub fn database(&self) -> &Database {
        self.database.get_or_init(|| Database::start(Engine::chosen().unwrap_or(Engine::Sqlite)).into())
    }

    /// The binary, without any `WEIR_*` of whoever runs the tests.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        // The version is the whole test run's, and so the demo's too.
        let is_setting = |name: &str| name.starts_with("WEIR_") && name != "WEIR_KAFKA_VERSION";
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.envs(self.environment.iter().cloned());
        command
    }

    /// `weir replay`, `query` or `recover`, as a client of this server.
    pub fn client(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = self.command();
        command.env("WEIR_SERVER", &self.address).env("NO_PROXY", "127.0.0.1").arg(name).args(arguments);
        command
    }

    pub fn spawn(&mut self) {
        let log =
            File::options().create(true).append(true).open(self.folder.path().join("output.log")).unwrap();
        let mut command = self.command();
        command.envs([
            ("WEIR_LISTEN", self.address.as_str()),
            ("WEIR_DATA_DIR", "."),
            ("WEIR_DATABASE", &self.database().url()),
            ("WEIR_CONFIG", "weir.toml"),
        ]);

        command.args(&self.arguments).current_dir(&self.folder).stdin(Stdio::null());
        self.process = Some(command.stderr(log.try_clone().unwrap()).stdout(log).spawn().unwrap());
    }

    /// Spawns, and waits until healthy.
    pub fn started(mut self) -> Self {
        self.spawn();
        self.await_health(200, "");
        self
    }

    #[track_caller]
    pub fn await_health(&mut self, status: u16, mentioning: &str) {
        until(&format!("health {status} {mentioning}"), || {
            assert_eq!(self.process.as_mut().unwrap().try_wait().unwrap(), None, "weir has ended");
            let health = self.try_request("GET", "/api/health", &[], "").ok()?;
            (health.status == status && health.text.contains(mentioning)).then_some(())
        });
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Ctrl-C.
    pub fn interrupt(&mut self) -> ExitStatus {
        self.signal(Signal::INT);
        self.await_exit()
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().unwrap()), signal).unwrap();
    }

    pub fn instances(&self) -> Vec<Instance> {
        self.get("/api/instances").ok()
    }

    /// As it describes itself.
    pub fn instance(&self) -> Instance {
        self.instances().into_iter().find(|instance| instance.answering).unwrap()
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        let status = until("weir to end", || self.process.as_mut().unwrap().try_wait().unwrap());
        self.process = None;
        status
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.folder.path().join("output.log")).unwrap_or_default()
    }

    pub fn usage(&self) -> Usage {
        Usage::of(self.process.as_ref().unwrap().id())
    }

    pub fn try_request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Reply, ureq::Error> {
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        // A connection that was kept from before a restart would fail the next request.
        for (name, value) in headers.iter().chain(&[("connection", "close")]) {
            request = request.header(*name, *value);
        }
        if let Some(token) = &self.token
            && !headers.iter().any(|(name, _)| ["authorization", "cookie"].contains(name))
        {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let (parts, mut body) = self.agent.run(request.body(body).unwrap())?.into_parts();
        Ok(Reply {
            status: parts.status.as_u16(),
            headers: parts.headers,
            text: body.with_config().limit(1 << 30).lossy_utf8(true).read_to_string()?,
        })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.try_request("GET", path, &[], "").unwrap()
    }

    pub fn post(&self, path: &str) -> Reply {
        self.try_request("POST", path, &[], "").unwrap()
    }

    pub fn post_json(&self, path: &str, body: &Value) -> Reply {
        self.try_request("POST", path, &[], &body.to_string()).unwrap()
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.try_request("PATCH", path, &[], &body.to_string()).unwrap()
    }

    pub fn pipeline(&self, name: &str) -> PipelineStatus {
        self.get(&format!("/api/pipelines/{name}")).ok()
    }

    #[track_caller]
    pub fn caught_up(&self, pipeline: &str) -> PipelineStatus {
        until("the lag to reach 0", || Some(self.pipeline(pipeline)).filter(|status| status.lag == Some(0)))
    }

    pub fn windows(&self, pipeline: &str) -> Vec<Window> {
        self.get(&format!("/api/pipelines/{pipeline}/windows")).ok::<Windows>().windows
    }

    pub fn rows(&self, pipeline: &str) -> Vec<Row> {
        let reply = self.get(&format!("/api/pipelines/{pipeline}/rows"));
        assert_eq!(reply.status, 200);
        reply.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Of a pipeline over orders, in the oracle's form.
    pub fn totals(&self, pipeline: &str) -> Totals {
        let entry = |window: Window| {
            (
                window.start.as_second(),
                (window.count, cents(&window.measures["total_order_amt"]), window.keys),
            )
        };
        self.windows(pipeline).into_iter().map(entry).collect()
    }

    /// Of a pipeline over orders, in the oracle's form.
    pub fn sums(&self, pipeline: &str) -> Sums {
        let mut sums = Sums::new();
        for row in self.rows(pipeline) {
            let OneOrMany::One(customer) = &row.key else { panic!("a single key is a string") };
            let place = (row.start.as_second(), customer.parse().unwrap());
            assert_eq!(
                sums.insert(place, (row.count, cents(&row.measures["total_order_amt"]))),
                None,
                "listed twice"
            );
        }
        sums
    }

    pub fn orders(&self) -> OrdersStatus {
        self.get("/api/orders").ok()
    }

    #[track_caller]
    pub fn launch(&self, request: Value) -> Replay {
        self.post_json("/api/replays", &request).ok()
    }

    /// Launches, and waits for it to complete.
    #[track_caller]
    pub fn completed(&self, request: Value) -> Replay {
        let replay = self.finished(&self.launch(request));
        assert_eq!(replay.status, ReplayState::Completed, "{replay:?}");
        replay
    }

    #[track_caller]
    pub fn preview(&self, request: &Value) -> Preview {
        // On a busy machine even a small range may take longer than a preview has.
        until("an exact preview", || {
            Some(self.post_json("/api/replays/preview", request).ok::<Preview>())
                .filter(|preview| preview.exact)
        })
    }

    /// `pause`, `resume`, `cancel` or `retry`.
    pub fn order(&self, replay: &Replay, order: &str) -> Reply {
        self.post(&format!("/api/replays/{}/{order}", replay.replay_group_id))
    }

    pub fn failures(&self, replay: &Replay) -> Vec<Failure> {
        self.get(&format!("/api/replays/{}/failures", replay.number)).ok::<Failures>().failures
    }

    /// Returns its status once this holds of it.
    #[track_caller]
    pub fn await_replay(&self, replay: &Replay, what: &str, holds: impl Fn(&Replay) -> bool) -> Replay {
        until(what, || {
            let now = self.replay(replay);
            assert!(holds(&now) || !now.is_settled(), "it has ended before {what}: {now:?}");
            holds(&now).then_some(now)
        })
    }

    #[track_caller]
    pub fn await_waiting(&self, replay: &Replay, mentioning: &str) -> Replay {
        let waits =
            |replay: &Replay| replay.waiting_for.as_ref().is_some_and(|cause| cause.contains(mentioning));
        self.await_replay(replay, &format!("a wait for `{mentioning}`"), waits)
    }

    pub fn replay(&self, replay: &Replay) -> Replay {
        self.get(&format!("/api/replays/{}", replay.replay_group_id)).ok()
    }

    #[track_caller]
    pub fn finished(&self, replay: &Replay) -> Replay {
        self.await_replay(replay, "its end", Replay::is_settled)
    }
}

impl Drop for Weir {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("weir {} said:\n{}", self.arguments.join(" "), self.output());
            // The log has only the first cause of a wait, and nothing of a job that stalls without an error.
            self.process.iter().for_each(|process| _ = kill_process(Pid::from_child(process), Signal::CONT));
            for path in
                ["/api/health", "/api/instances", "/api/pipelines", "/api/orders", "/api/replays?limit=3"]
            {
                if let Ok(reply) = self.try_request("GET", path, &[], "") {
                    eprintln!("{path}: {}", reply.text);
                }
            }
        }
        self.kill();
    }
}

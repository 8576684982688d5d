//! A private Apache Kafka on loopback, for the demo and the tests.

mod jars;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::kafka::{Kafka, Settings};

const START_WITHIN: Duration = Duration::from_secs(120);
/// Below the range from which Linux and macOS pick ports for outgoing connections.
const PORTS: std::ops::Range<u16> = 19_000..32_000;
const PORT_ATTEMPTS: usize = 3;

/// Runs its arguments, and ends them when its standard input closes. The kernel closes that pipe however Weir
/// ends, `kill -9` included. Signal 0 is the process group, which holds the broker and this watcher alone.
const WATCHDOG: &str = r#"
exec 3<&0 </dev/null
(
    trap '' TERM
    read -r _ <&3
    kill -s TERM 0
    tenths=0
    while [ $((tenths += 1)) -le 40 ] && kill -0 $$; do sleep 0.1; done
    kill -s KILL 0
) >/dev/null 2>&1 &
exec "$@" 3<&-
"#;

/// Dropping it stops the broker.
pub struct Sandbox {
    folder: PathBuf,
    version: String,
    class_path: PathBuf,
    /// Its place among `ports`, which are those of all the cluster's brokers. Each one's controller has the next.
    node: usize,
    ports: Vec<u16>,
    cluster_id: String,
    more_properties: String,
    /// For `kafka-storage format`.
    more_arguments: Vec<String>,
    process: Option<Child>,
}

impl Sandbox {
    /// Starts a broker on the data in `folder`, and returns once it answers.
    pub fn start(folder: &Path, progress: &dyn Fn(&str)) -> Result<Self> {
        Self::start_with(folder, "", &[], progress)
    }

    /// With more lines for its `server.properties`, in which `{broker}` and `{controller}` stand for its addresses,
    /// and more arguments for `kafka-storage format`.
    pub fn start_with(
        folder: &Path,
        properties: &str,
        arguments: &[String],
        progress: &dyn Fn(&str),
    ) -> Result<Self> {
        let version = jars::version()?;
        let class_path = jars::fetch(&version, progress)?.join("*");
        fs::create_dir_all(folder)?;
        // The same address as last time, if it is free, for the sake of other tools that were pointed at it.
        let port = fs::read_to_string(folder.join("port")).ok().and_then(|port| port.parse().ok());
        let port = port.unwrap_or_else(|| fastrand::u16(PORTS));
        let mut sandbox = Self {
            folder: folder.into(),
            version,
            class_path,
            node: 0,
            ports: vec![port],
            cluster_id: cluster_id(),
            more_properties: properties.into(),
            more_arguments: arguments.into(),
            process: None,
        };
        progress(&format!("Starting a private Apache Kafka {}", sandbox.version));
        for attempt in 1.. {
            let log = sandbox.await_predecessor()?;
            while !ports_are_free(sandbox.port()) {
                sandbox.ports[0] = fastrand::u16(PORTS);
            }
            match sandbox.launch(log) {
                // Someone took a port between the check and the broker's own bind.
                Err(_) if attempt < PORT_ATTEMPTS && !ports_are_free(sandbox.port()) => {}
                outcome => return outcome.map(|()| sandbox),
            }
        }
        unreachable!("the last attempt returns")
    }

    /// Starts brokers that keep a replica each of every topic, on these ports and the ones after them.
    pub fn start_cluster(folder: &Path, ports: &[u16]) -> Result<Vec<Self>> {
        let version = jars::version()?;
        let (class_path, cluster_id) = (jars::fetch(&version, &|_| {})?.join("*"), cluster_id());
        let start = |node: usize| {
            let (folder, class_path) = (folder.join(node.to_string()), class_path.clone());
            fs::create_dir_all(&folder)?;
            let mut sandbox = Self {
                folder,
                version: version.clone(),
                class_path,
                node,
                ports: ports.into(),
                cluster_id: cluster_id.clone(),
                more_properties: String::new(),
                more_arguments: Vec::new(),
                process: None,
            };
            sandbox.restart().map(|()| sandbox)
        };
        // Together, since none answers until most are there.
        std::thread::scope(|scope| {
            let starts: Vec<_> = (0..ports.len()).map(|node| scope.spawn(move || start(node))).collect();
            starts.into_iter().map(|start| start.join().expect("it does not panic")).collect()
        })
    }

    fn port(&self) -> u16 {
        self.ports[self.node]
    }

    pub fn process_id(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    pub fn brokers(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None)))
    }

    /// Waits for the broker to end, which the watchdog sees to within four seconds.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            drop(process.stdin.take());
            let _ = process.wait();
        }
    }

    /// Its tools differ in their packages and options.
    pub fn is_kafka_3(&self) -> bool {
        self.version.starts_with("3.")
    }

    /// One of Kafka's own tools, such as `consumer.ConsoleConsumer`, pointed at this broker.
    pub fn tool(&self, class: &str) -> Command {
        let mut java = Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(&self.class_path);
        let package = match (self.is_kafka_3(), class) {
            (true, "AclCommand") => "kafka.admin",
            (true, "ConsoleProducer") => "kafka.tools",
            _ => "org.apache.kafka.tools",
        };
        java.args([&format!("{package}.{class}"), "--bootstrap-server", &self.brokers()]);
        java
    }

    /// Starts the broker again at the same address.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        let log = self.await_predecessor()?;
        self.launch(log)
    }

    /// The log file, locked. The broker inherits the lock with the file, so this waits for one that is still ending.
    fn await_predecessor(&self) -> Result<File> {
        let log = File::options().create(true).append(true).open(self.folder.join("kafka.log"))?;
        let started = Instant::now();
        while log.try_lock().is_err() {
            ensure!(
                started.elapsed().as_secs() < 10,
                "another Kafka is running on {}",
                self.folder.display()
            );
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(log)
    }

    fn launch(&mut self, log: File) -> Result<()> {
        let controller = |port: u16| format!("127.0.0.1:{}", port + 1);
        let voters: Vec<_> =
            self.ports.iter().zip(1..).map(|(&port, id)| format!("{id}@{}", controller(port))).collect();
        let (broker, replicas) = (self.brokers(), self.ports.len());
        let properties = format!(
            include_str!("server.properties"),
            id = self.node + 1,
            broker = broker,
            controller = controller(self.port()),
            voters = voters.join(","),
            replicas = replicas,
            most = replicas / 2 + 1,
            hands_over = replicas > 1,
        );
        let more = self
            .more_properties
            .replace("{broker}", &broker)
            .replace("{controller}", &controller(self.port()));
        fs::write(self.folder.join("server.properties"), properties + &more)?;
        fs::write(self.folder.join("port"), self.port().to_string())?;
        if !self.folder.join("data/meta.properties").exists() {
            let cluster_id = format!("--cluster-id={}", self.cluster_id);
            let mut format = Command::new("java");
            format.current_dir(&self.folder).args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(&self.class_path);
            run(format
                .args(["kafka.tools.StorageTool", "format", &cluster_id, "--config=server.properties"])
                .args(&self.more_arguments))?;
        }

        log.set_len(0)?;
        let mut java = Command::new("sh");
        java.current_dir(&self.folder).args([
            "-c",
            WATCHDOG,
            "kafka",
            "java",
            "-Xmx512m",
            "-XX:+UseSerialGC",
            "-cp",
        ]);
        java.arg(&self.class_path).args(["kafka.Kafka", "server.properties"]);
        // In a group of its own, Ctrl-C does not reach it, and it is still there while Weir winds down.
        java.process_group(0).stdin(Stdio::piped()).stderr(log.try_clone()?).stdout(log);
        self.process = Some(java.spawn().context("cannot run sh")?);

        let (client, started) = (Kafka::new(Settings::default().at(&broker))?, Instant::now());
        while std::net::TcpStream::connect(&broker).is_err() || client.ping().is_err() {
            if !self.is_running() || started.elapsed() > START_WITHIN {
                self.stop();
                let log = String::from_utf8_lossy(&fs::read(self.folder.join("kafka.log"))?).into_owned();
                bail!(
                    "the private Kafka, which needs Java 17 or later, did not start:\n{}",
                    first_lines(&log)
                );
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.stop();
    }
}

fn cluster_id() -> String {
    URL_SAFE_NO_PAD.encode(uuid::Uuid::new_v4().as_bytes())
}

fn ports_are_free(port: u16) -> bool {
    [port, port.saturating_add(1)]
        .into_iter()
        .all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
}

/// Runs Java or Maven to its end.
fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!(
            "`{program}` is not installed. The private Kafka needs Java 17 or later, and Maven to fetch it; \
             or give --brokers to use a cluster of your own"
        ),
        _ => anyhow!("cannot run `{program}`: {error}"),
    })?;
    let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    ensure!(
        output.status.success(),
        "`{program}` failed (the private Kafka needs Java 17 or later):\n{}",
        first_lines(&said)
    );
    Ok(())
}

fn first_lines(text: &str) -> String {
    text.lines().take(12).collect::<Vec<_>>().join("\n")
}

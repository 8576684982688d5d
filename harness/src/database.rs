//! A private database of each kind, and plain SQL on it through the maker's own client.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rusqlite::types::Value;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tempfile::TempDir;

use crate::{PATIENCE, free_port, until};

/// The servers refuse to run as root.
const NOBODY: u32 = 65_534;
/// Runs its arguments, and kills them when its standard input closes, however the test ends.
const WATCHDOG: &str = r#"exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
    MariaDb,
    Mysql,
}

impl Engine {
    /// The one that `WEIR_TEST_DATABASE` names.
    pub fn chosen() -> Option<Self> {
        let name = std::env::var("WEIR_TEST_DATABASE").ok()?;
        let mut all = [Self::Sqlite, Self::Postgres, Self::MariaDb, Self::Mysql].into_iter();
        Some(
            all.find(|engine| format!("{engine:?}").eq_ignore_ascii_case(&name))
                .expect("WEIR_TEST_DATABASE names an engine"),
        )
    }

    /// MariaDB, unless MySQL itself is chosen.
    pub fn mysql() -> Self {
        Self::chosen().filter(|&engine| engine == Self::Mysql).unwrap_or(Self::MariaDb)
    }
}

/// Dropping it stops the server and deletes the data.
pub struct Database {
    pub engine: Engine,
    port: u16,
    process: Mutex<Option<Child>>,
    folder: TempDir,
}

impl Database {
    pub fn start(engine: Engine) -> Self {
        let database =
            Self { engine, port: free_port(), process: None.into(), folder: TempDir::new().unwrap() };
        if geteuid().is_root() {
            std::os::unix::fs::chown(&database.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let data = database.file("data").display().to_string();
        let set_up = match engine {
            Engine::Sqlite => return database,
            // With a collation by which `a` comes before `B`, as most databases have.
            Engine::Postgres => format!(
                "initdb -D {data} -U weir -A trust -E UTF8 --no-sync --locale=C --locale-provider=icu --icu-locale=en"
            ),
            Engine::MariaDb => format!(
                "mariadb-install-db --no-defaults --datadir={data} --auth-root-authentication-method=normal --skip-test-db"
            ),
            Engine::Mysql => format!("mysqld --no-defaults --datadir={data} --initialize-insecure"),
        };
        run(&mut database.as_server(&set_up)).unwrap();
        database.restart();
        database.administer("CREATE DATABASE weir").unwrap();
        database
    }

    /// For `--database`.
    pub fn url(&self) -> String {
        match self.engine {
            Engine::Sqlite => format!("sqlite:{}", self.file("weir.db").display()),
            Engine::Postgres => format!("postgres://weir@127.0.0.1:{}/weir", self.port),
            Engine::MariaDb | Engine::Mysql => format!("mysql://root@127.0.0.1:{}/weir", self.port),
        }
    }

    /// `kill -9`.
    pub fn kill(&self) {
        if let Some(mut process) = self.process.lock().unwrap().take() {
            let _ = kill_process_group(Pid::from_child(&process), Signal::KILL);
            let _ = process.wait();
        }
    }

    /// Kills the server, and returns once a new one answers.
    pub fn restart(&self) {
        self.kill();
        let (data, port) = (self.file("data").display().to_string(), self.port);
        let mysql = format!(
            "--no-defaults --datadir={data} --port={port} --bind-address=127.0.0.1 --socket={data}/socket --innodb-buffer-pool-size=1G"
        );
        let server = match self.engine {
            Engine::Sqlite => panic!("SQLite has no server"),
            Engine::Postgres => {
                format!("postgres -D {data} -p {port} -h 127.0.0.1 -k {data} -c shared_buffers=1GB")
            }
            Engine::MariaDb => format!("mariadbd {mysql}"),
            Engine::Mysql => format!("mysqld {mysql} --mysqlx=OFF"),
        };
        let mut process = self.process.lock().unwrap();
        until("the database to answer", || {
            // PostgreSQL gives up while workers of its predecessor are still ending.
            if process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some()) {
                let (server, log) = (self.as_server(&server), File::create(self.file("server.log")).unwrap());
                let mut watched = self.as_server("sh -c");
                watched.args([WATCHDOG, "database"]).arg(server.get_program()).args(server.get_args());
                watched.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
                *process = Some(watched.spawn().unwrap());
            }
            self.administer("SELECT 1").ok()
        });
    }

    /// The rows of one statement as its client prints them. Names go in double quotes on all.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        if self.engine != Engine::Sqlite {
            let text = self.run_sql("weir", sql).unwrap();
            return text.lines().map(|line| line.split('\t').map(String::from).collect()).collect();
        }
        let text = |value| match value {
            Value::Integer(number) => number.to_string(),
            Value::Text(text) => text,
            other => format!("{other:?}"),
        };
        let connection = self.sqlite();
        let mut statement = connection.prepare(sql).unwrap();
        let width = statement.column_count();
        let rows =
            statement.query_map([], |row| (0..width).map(|column| row.get(column).map(text)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    }

    pub fn tables_like(&self, pattern: &str) -> usize {
        let tables = match self.engine {
            Engine::Sqlite => "sqlite_schema WHERE name",
            _ => "information_schema.tables WHERE table_name",
        };
        self.sql(&format!("SELECT 1 FROM {tables} LIKE '{pattern}'")).len()
    }

    pub fn sqlite(&self) -> rusqlite::Connection {
        assert_eq!(self.engine, Engine::Sqlite);
        let connection = rusqlite::Connection::open(self.file("weir.db")).unwrap();
        connection.busy_timeout(PATIENCE).unwrap();
        connection
    }

    /// As `docs/databases.md` says, while Weir runs.
    pub fn back_up(&self) {
        let backup = self.file("backup");
        let dump = match self.engine {
            Engine::Sqlite => return drop(self.sql(&format!("VACUUM INTO '{}'", backup.display()))),
            Engine::Postgres => run(self.client("pg_dump").arg("weir")),
            Engine::MariaDb => run(self.client("mariadb-dump").args(["--single-transaction", "weir"])),
            Engine::Mysql => {
                run(self.client("mysqldump").args(["--single-transaction", "--set-gtid-purged=OFF", "weir"]))
            }
        };
        fs::write(backup, dump.unwrap()).unwrap();
    }

    pub fn restore(&self) {
        if self.engine == Engine::Sqlite {
            ["weir.db-wal", "weir.db-shm"].into_iter().for_each(|name| _ = fs::remove_file(self.file(name)));
            return fs::copy(self.file("backup"), self.file("weir.db")).map(drop).unwrap();
        }
        let drop_it = if self.engine == Engine::Postgres {
            "DROP DATABASE weir WITH (FORCE)"
        } else {
            "DROP DATABASE weir"
        };
        [drop_it, "CREATE DATABASE weir"].into_iter().for_each(|sql| _ = self.administer(sql).unwrap());
        run(self.shell("weir").stdin(File::open(self.file("backup")).unwrap())).unwrap();
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn administer(&self, sql: &str) -> Result<String, String> {
        self.run_sql(if self.engine == Engine::Postgres { "postgres" } else { "mysql" }, sql)
    }

    fn run_sql(&self, database: &str, sql: &str) -> Result<String, String> {
        match self.engine {
            Engine::Postgres => run(self.shell(database).args(["-c", sql])),
            _ => run(self
                .shell(database)
                .args(["-e", &format!("SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES'; {sql}")])),
        }
    }

    fn shell(&self, database: &str) -> Command {
        let (name, options) = match self.engine {
            Engine::Postgres => ("psql", "-X -q -A -t -F \t -v ON_ERROR_STOP=1 -d"),
            Engine::MariaDb => ("mariadb", "-N -B -D"),
            _ => ("mysql", "-N -B -D"),
        };
        let mut client = self.client(name);
        client.args(options.split(' ')).arg(database);
        client
    }

    fn client(&self, name: &str) -> Command {
        let (mut client, port) = (Command::new(program(name)), self.port);
        let options = match self.engine {
            Engine::Postgres => format!("-h 127.0.0.1 -p {port} -U weir"),
            _ => format!("--no-defaults -h 127.0.0.1 -P {port} -u root --default-character-set=utf8mb4"),
        };
        client.args(options.split(' ')).stdin(Stdio::null());
        client
    }

    fn as_server(&self, command_line: &str) -> Command {
        let mut words = command_line.split(' ');
        let mut command = Command::new(program(words.next().unwrap()));
        // At its start, MariaDB deletes the temporary tables that it finds there, other servers' too.
        command.args(words).current_dir(&self.folder).env("TMPDIR", self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(log) = fs::read_to_string(self.file("server.log"))
        {
            eprintln!("{:?} said:\n{log}", self.engine);
        }
        // A killed PostgreSQL leaves its shared memory behind.
        if self.engine == Engine::Postgres {
            let _ = run(&mut self.as_server("pg_ctl stop -m immediate -D data"));
        }
        self.process.clear_poison();
        self.kill();
    }
}

/// Debian keeps the servers' programs off a user's `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let elsewhere = versions
        .chain([Path::new("/usr/sbin").into()])
        .map(|folder| folder.join(name))
        .filter(|path| path.exists())
        .max();
    which::which(name)
        .ok()
        .or(elsewhere)
        .unwrap_or_else(|| panic!("{name} is not installed; `cargo xtask test` installs it"))
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let [said, complained] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(said) } else { Err(format!("{command:?}: {said}{complained}")) }
}

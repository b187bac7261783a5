//! Real Redis and Postgres servers, and SQLite files, that last as long as a test.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::within;

/// Postgres refuses to run as root.
const NOBODY: u32 = 65534;

const DUMP_REDIS: &str = "
    local read = {hash = {'HGETALL'}, set = {'SMEMBERS'}, string = {'GET'}, zset = {'ZRANGE', 0, -1}}
    local all = {}
    for _, key in ipairs(redis.call('KEYS', '*')) do
        local how = read[redis.call('TYPE', key).ok]
        all[#all + 1] = {key, redis.call(how[1], key, unpack(how, 2))}
    end
    return all";

pub struct Database {
    // First, so that it stops before its files go.
    server: Option<Server>,
    engine: Engine,
    port: Port,
    dir: TempDir,
}

enum Engine {
    Redis { bin: PathBuf, options: Vec<String> },
    Postgres { bin: PathBuf },
    Sqlite,
}

impl Database {
    pub async fn redis() -> Self {
        Self::redis_with(&[]).await
    }

    /// With more options for `redis-server`.
    pub async fn redis_with(options: &[&str]) -> Self {
        let bin = installed(&["redis-server", "redis-cli"], "redis-server").await;
        let options = options.iter().map(|&option| option.to_owned()).collect();
        let mut database = Self::new(Engine::Redis { bin, options });
        database.restart().await;
        database
    }

    pub async fn postgres() -> Self {
        let bin = installed(&["postgres", "initdb", "psql"], "postgresql").await;
        let mut database = Self::new(Engine::Postgres { bin: bin.clone() });
        if is_root() {
            chown(database.dir.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut initdb = database.unprivileged(bin.join("initdb"));
        initdb.args("-D data -U postgres -A trust -E UTF8 --no-locale --no-sync".split(' '));
        output(initdb).await.unwrap();
        database.restart().await;
        database
    }

    /// The file does not exist yet.
    pub async fn sqlite() -> Self {
        Self::new(Engine::Sqlite)
    }

    fn new(engine: Engine) -> Self {
        Self {
            server: None,
            engine,
            port: Port::reserve(),
            dir: tempfile::tempdir().unwrap(),
        }
    }

    pub fn url(&self) -> String {
        let port = self.port.number;
        match self.engine {
            Engine::Redis { .. } => format!("redis://127.0.0.1:{port}"),
            Engine::Postgres { .. } => format!("postgres://postgres@127.0.0.1:{port}/postgres"),
            Engine::Sqlite => format!("sqlite://{}/sessions.db", self.dir.path().display()),
        }
    }

    /// Every stored key and value, raw.
    pub async fn dump(&self) -> Vec<u8> {
        match self.engine {
            Engine::Redis { .. } => self.ask(&["EVAL", DUMP_REDIS, "0"]).await.unwrap(),
            Engine::Postgres { .. } => {
                let tables = ["SELECT tablename FROM pg_tables WHERE schemaname = 'public'"];
                let tables = String::from_utf8(self.ask(&tables).await.unwrap()).unwrap();
                let mut dump = Vec::new();
                for table in tables.lines() {
                    let copy = format!("COPY {table} TO STDOUT (FORMAT binary)");
                    dump.extend(self.ask(&[&copy]).await.unwrap());
                }
                dump
            }
            Engine::Sqlite => dump_sqlite(&self.url()).await,
        }
    }

    /// Runs one command through `redis-cli`, or statements through `psql`.
    pub async fn ask(&self, words: &[&str]) -> Result<Vec<u8>, String> {
        let mut client;
        match &self.engine {
            Engine::Redis { bin, .. } => {
                client = Command::new(bin.join("redis-cli"));
                client.args(["-e", "--raw", "-u", &self.url()]).args(words);
            }
            Engine::Postgres { bin } => {
                client = Command::new(bin.join("psql"));
                client.args(["-XAtq", "-d", &self.url()]);
                client.args(words.iter().flat_map(|statement| ["-c", statement]));
            }
            Engine::Sqlite => panic!("SQLite has no server"),
        }
        output(client).await
    }

    /// Ends the server as a crash would.
    pub async fn stop(&mut self) {
        let server = self.server.take();
        tokio::task::spawn_blocking(|| drop(server)).await.unwrap();
    }

    /// Starts the server, stopping it first if it runs. The port and the data stay.
    pub async fn restart(&mut self) {
        self.stop().await;
        let port = self.port.number.to_string();
        let mut command;
        let (last_signal, probe) = match &self.engine {
            Engine::Redis { bin, options } => {
                command = Command::new(bin.join("redis-server"));
                command.current_dir(self.dir.path());
                command.args(["--port", &port, "--bind", "127.0.0.1", "--save", ""]);
                command.args(["--appendonly", "yes", "--appendfsync", "no"]);
                command.args(options);
                ("KILL", "DBSIZE")
            }
            Engine::Postgres { bin } => {
                command = self.unprivileged(bin.join("postgres"));
                command.args(["-D", "data", "-p", &port, "-h", "127.0.0.1", "-k", "", "-F"]);
                // As abrupt as KILL, but it frees the shared memory.
                ("QUIT", "SELECT 1")
            }
            Engine::Sqlite => panic!("SQLite has no server"),
        };
        let log = self.dir.path().join("log");
        let mut server = Server::spawn(command, &log, last_signal);
        within("a database to start", async {
            while self.ask(&[probe]).await.is_err() {
                let exited = server.process.try_wait().unwrap().is_some();
                assert!(!exited, "{}", fs::read_to_string(&log).unwrap());
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        })
        .await;
        self.server = Some(server);
    }

    /// The server keeps its sockets, and answers nothing.
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    pub fn thaw(&self) {
        self.signal("CONT");
    }

    fn signal(&self, name: &str) {
        let server = self.server.as_ref().expect("no server is running");
        let script = signal_family(server.process.id(), name);
        let status = Command::new("sh").args(["-c", &script]).status();
        assert!(status.unwrap().success(), "`{script}` failed");
    }

    fn unprivileged(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir.path());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

/// A watchdog ends the server when its stdin closes: on drop, or when the test process dies.
struct Server {
    process: Child,
    watchdog: Child,
}

impl Server {
    fn spawn(mut command: Command, log: &Path, last_signal: &str) -> Self {
        let log = File::create(log).unwrap();
        command.stdin(Stdio::null()).process_group(0);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        let process = command.spawn().unwrap();
        let (pid, thaw) = (process.id(), signal_family(process.id(), "CONT"));
        let script = format!("read _; {thaw}; kill -s {last_signal} {pid}");
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", &script]).process_group(0);
        watchdog.stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog.stdin(Stdio::piped()).spawn().unwrap();
        Self { process, watchdog }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A process that has been reaped no longer owns its id.
        if let Ok(Some(_)) = self.process.try_wait() {
            let _ = self.watchdog.kill();
        }
        let _ = self.watchdog.wait();
        let _ = self.process.wait();
    }
}

/// Postgres's children each lead a process group, so they are signalled one by one.
fn signal_family(pid: u32, name: &str) -> String {
    let children = format!("cat /proc/{pid}/task/{pid}/children 2>/dev/null || pgrep -P {pid}");
    format!("kill -s {name} {pid} && for p in $({children}); do kill -s {name} $p || :; done")
}

/// A port that stays free while its server is stopped: it is below the range that the kernel hands
/// out, and other tests respect the lock.
pub struct Port {
    pub number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Self {
        let reserve = |number| {
            let lock = lock_file(&format!("port-{number}"));
            lock.try_lock().ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self {
                number,
                _lock: lock,
            })
        };
        // Test processes start apart, so that one does not inherit another's stray clients.
        let first = 20_000 + u16::try_from(std::process::id() % 100).unwrap() * 100;
        (first..32_000).find_map(reserve).expect("no free port")
    }
}

fn home() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("databases")
}

fn lock_file(name: &str) -> File {
    fs::create_dir_all(home()).unwrap();
    File::create(home().join(name).with_extension("lock")).unwrap()
}

fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

/// The folder that holds `programs`. Debian and conda-forge both call their package `package`.
async fn installed(programs: &[&str], package: &str) -> PathBuf {
    let prefix = home().join(package);
    let find = || {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let debian = debian.flatten().map(|version| version.path().join("bin"));
        let mut folders = (std::env::split_paths(&path).chain(debian)).chain([prefix.join("bin")]);
        folders.find(|folder| programs.iter().all(|name| folder.join(name).is_file()))
    };
    let lock = lock_file("install");
    let lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock));
    let _lock = lock.await.unwrap().unwrap();
    if let Some(folder) = find() {
        return folder;
    }
    let script = if is_root() {
        r#"apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y "$0""#
    } else {
        r#"micromamba create -y -p "$1" --override-channels -c conda-forge "$0""#
    };
    let mut install = Command::new("sh");
    install.args(["-c", script, package]).arg(&prefix);
    let failure = output(install).await.err().unwrap_or_default();
    find().unwrap_or_else(|| panic!("install {package}: {programs:?} must be on PATH\n{failure}"))
}

async fn output(command: Command) -> Result<Vec<u8>, String> {
    let mut command = tokio::process::Command::from(command);
    match command.kill_on_drop(true).output().await {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()),
        Err(error) => Err(format!("cannot start {command:?}: {error}")),
    }
}

#[cfg(feature = "sqlite")]
async fn dump_sqlite(url: &str) -> Vec<u8> {
    use sqlx::{AssertSqlSafe, Connection, Row, SqliteConnection};

    let mut file = SqliteConnection::connect(url).await.unwrap();
    let tables = sqlx::query_scalar("SELECT name FROM sqlite_schema WHERE type = 'table'");
    let tables: Vec<String> = tables.fetch_all(&mut file).await.unwrap();
    let mut dump = Vec::new();
    for table in tables {
        let rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")));
        for row in rows.fetch_all(&mut file).await.unwrap() {
            let cells = (0..row.len()).filter_map(|i| row.get_unchecked::<Option<Vec<u8>>, _>(i));
            dump.extend(cells.flatten());
        }
    }
    dump
}

#[cfg(not(feature = "sqlite"))]
async fn dump_sqlite(_url: &str) -> Vec<u8> {
    panic!("reading SQLite needs the `sqlite` feature")
}

//! Child processes that end with their owner, and ports for them to listen on.

use std::env;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use super::repository;

/// Finds a program on PATH, or else where `make tools` puts it. A missing program fails the test.
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain([repository(".tools/bin")])
        .map(|folder| folder.join(name))
        .find(|candidate| candidate.is_file())
        .unwrap_or_else(|| panic!("{name} is not on PATH; `make tools` installs what the tests need"))
}

/// Sends a signal, such as `TERM`, to a child of this process.
pub fn signal(pid: u32, name: &str) {
    let sent = Command::new("sh")
        .args(["-c", &format!("kill -s {name} {pid}")])
        .status();
    assert!(
        sent.is_ok_and(|status| status.success()),
        "cannot send SIG{name} to process {pid}"
    );
}

/// A running program whose output goes to a file. Dropping it kills it.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = || File::options().create(true).append(true).open(log).expect("a log file");
        let child = command.stdin(Stdio::null()).stdout(file()).stderr(file()).spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")),
            log: log.to_owned(),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Fails with the end of the program's log if it has exited, so that a test does not wait for it in vain.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ends with {status}:\n{}", self.log.display(), self.log_tail(30));
        }
    }

    pub fn kill(&mut self) {
        // Both fail only for a process that has ended already.
        self.child.kill().ok();
        self.child.wait().ok();
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self, lines: usize) -> String {
        let log = self.log();
        let all: Vec<&str> = log.lines().collect();
        all[all.len().saturating_sub(lines)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A loopback port kept for a child process, across its restarts.
///
/// It lies below the range that the kernel hands to outgoing connections, and a file lock keeps other tests off it,
/// in this process and in others.
pub struct Port {
    pub number: u16,
    _claim: File,
}

impl Port {
    pub fn reserve() -> Self {
        let claim = |number: u16| {
            let file = File::create(env::temp_dir().join(format!("reseat-e2e-port-{number}.lock"))).ok()?;
            file.try_lock().ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self { number, _claim: file })
        };
        (21000..32000).find_map(claim).expect("a free port")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}

//! Identifies a process well enough for another one on the same machine to prove that it has died.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    /// Differs between machines, and between boots of one machine.
    boot_id: String,
    /// A PID means nothing outside its namespace, such as in another container.
    pid_namespace: String,
    /// `/proc` may be mounted so that it hides other users' processes.
    user: u32,
    pid: u32,
}

impl Process {
    /// `None` without Linux's `/proc`.
    pub fn current() -> Option<Self> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let number = |field: &str| -> Option<u32> {
            let values = status.lines().find_map(|line| line.strip_prefix(field))?;
            values.split_whitespace().next()?.parse().ok()
        };
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(Self {
            boot_id: boot_id.trim().to_owned(),
            pid_namespace: fs::read_link("/proc/self/ns/pid").ok()?.to_str()?.to_owned(),
            user: number("Uid:")?,
            // If they differ, this `/proc` lists the processes of another PID namespace.
            pid: number("Pid:").filter(|pid| *pid == std::process::id())?,
        })
    }

    /// True only if that is certain. A process that is frozen, or out of this one's sight, counts as alive.
    pub fn has_died(&self) -> bool {
        let is_visible = Self::current().is_some_and(|current| {
            Self {
                pid: self.pid,
                ..current
            } == *self
        });
        is_visible && matches!(Path::new(&format!("/proc/{}", self.pid)).try_exists(), Ok(false))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn only_a_missing_process_of_this_machine_namespace_and_user_has_died() {
        let current = Process::current().unwrap();
        let mut child = Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let dead = Process {
            pid: child.id(),
            ..current.clone()
        };
        assert!(dead.has_died());
        assert!(!current.has_died());
        for unknown in [
            Process {
                boot_id: "another".into(),
                ..dead.clone()
            },
            Process {
                pid_namespace: "pid:[1]".into(),
                ..dead.clone()
            },
            Process {
                user: dead.user + 1,
                ..dead.clone()
            },
        ] {
            assert!(!unknown.has_died(), "{unknown:?}");
        }
    }
}

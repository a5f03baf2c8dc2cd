//! What Linux says of a running process.

use std::fs;

/// Linux counts processor time in these.
const TICKS_PER_SECOND: f64 = 100.0;

/// In seconds, user and system time together.
pub fn cpu_of(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("Linux");
    let user_and_system = stat.split_whitespace().skip(13).take(2);
    let ticks = user_and_system.map(|ticks| ticks.parse::<f64>().expect("a number"));
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

/// A field such as `VmHWM`, in MiB.
pub fn memory_of(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("Linux");
    let line = status.lines().find(|line| line.starts_with(field)).expect("the field");
    let kibibytes = line.split_whitespace().find_map(|word| word.parse::<f64>().ok());
    kibibytes.expect("a number") / 1024.0
}

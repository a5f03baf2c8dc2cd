//! What runs in the pods of the tests on real nodes.
//!
//! - `traffic serve` answers HTTP. If `CRASH_ON` equals `NODE`, it exits with an error after two seconds.
//! - `traffic request ADDRESS...` connects to the addresses in turn, and serves its counts as JSON.
//! - `traffic pause` holds a pod's namespaces open.
//!
//! Each exits at once on SIGTERM.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, process, thread};

use tokio::signal::unix::{SignalKind, signal};

const INTERVAL: Duration = Duration::from_millis(20);
/// After a second the kernel would send the SYN again, and so hide that the first was lost.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(900);
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const GREETING: &str = "hello";

static ANSWERED: AtomicU64 = AtomicU64::new(0);
static FAILED: AtomicU64 = AtomicU64::new(0);

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    // A container's first process ignores the signals that it does not handle.
    let mut terminate = signal(SignalKind::terminate())?;
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.split_first() {
        Some((mode, [])) if mode == "pause" => {}
        Some((mode, [])) if mode == "serve" => {
            serve(|| GREETING.to_owned())?;
            if env::var("CRASH_ON").is_ok_and(|node| env::var("NODE") == Ok(node)) {
                thread::sleep(Duration::from_secs(2));
                process::exit(1);
            }
        }
        Some((mode, addresses)) if mode == "request" => {
            let targets: Result<Vec<SocketAddr>, _> = addresses.iter().map(|address| address.parse()).collect();
            let targets = targets.map_err(io::Error::other)?;
            thread::spawn(move || keep_requesting(&targets));
            serve(|| {
                let (answered, failed) = (ANSWERED.load(Ordering::Relaxed), FAILED.load(Ordering::Relaxed));
                format!(r#"{{"answered": {answered}, "failed": {failed}}}"#)
            })?;
        }
        _ => return Err(io::Error::other("usage: traffic serve | request ADDRESS... | pause")),
    }
    terminate.recv().await;
    Ok(())
}

/// Answers every request with `body`, in the background.
fn serve(body: fn() -> String) -> io::Result<()> {
    let listener = TcpListener::bind("0.0.0.0:8080")?;
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || answer(stream, &body()));
        }
    });
    Ok(())
}

fn answer(mut stream: TcpStream, body: &str) -> io::Result<()> {
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    // Closing with part of the request unread would reset the connection.
    for line in BufReader::new(&stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let length = body.len();
    let response = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}");
    stream.write_all(response.as_bytes())
}

fn keep_requesting(targets: &[SocketAddr]) {
    // Counting starts once kube-proxy has learnt of every Service.
    for &target in targets {
        while request(target).is_err() {
            thread::sleep(INTERVAL);
        }
    }
    for &target in targets.iter().cycle() {
        // A connection that hangs must not hold up the next.
        thread::spawn(move || match request(target) {
            Ok(()) => ANSWERED.fetch_add(1, Ordering::Relaxed),
            Err(error) => {
                eprintln!("{target}: {error}");
                FAILED.fetch_add(1, Ordering::Relaxed)
            }
        });
        thread::sleep(INTERVAL);
    }
}

fn request(target: SocketAddr) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&target, CONNECT_TIMEOUT)?;
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    if response.ends_with(GREETING) {
        Ok(())
    } else {
        Err(io::Error::other(format!("an incomplete response: {response:?}")))
    }
}

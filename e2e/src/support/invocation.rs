//! Commands that run to their end, such as kubectl and `reseat plan`.

use std::ffi::OsStr;
use std::fmt;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

/// A command line under construction. It knows no cluster but the one that it is given.
#[must_use]
pub struct Invocation(Command);

impl Invocation {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        // A developer's own cluster and proxy must be out of every test's reach.
        command.env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
        for name in [
            "KUBERNETES_SERVICE_HOST",
            "RESEAT_OPERATOR_NAMESPACE",
            "HTTPS_PROXY",
            "https_proxy",
            "HTTP_PROXY",
            "http_proxy",
        ] {
            command.env_remove(name);
        }
        Self(command)
    }

    /// Adds arguments that are separated by spaces. Use [`Self::arg`] for one that may hold a space.
    pub fn words(mut self, line: &str) -> Self {
        self.0.args(line.split_whitespace());
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn directory(mut self, path: &Path) -> Self {
        self.0.current_dir(path);
        self
    }

    pub fn stdin(mut self, text: &str) -> Self {
        let mut file = tempfile::tempfile().expect("a temporary file");
        file.write_all(text.as_bytes())
            .and_then(|()| file.rewind())
            .expect("room for a temporary file");
        self.0.stdin(file);
        self
    }

    pub fn into_command(self) -> Command {
        self.0
    }

    /// Runs it, and accepts any exit code.
    pub fn output(mut self) -> Output {
        let words: Vec<_> = [self.0.get_program()].into_iter().chain(self.0.get_args()).collect();
        let command = words.join(OsStr::new(" ")).to_string_lossy().into_owned();
        let output = self
            .0
            .output()
            .unwrap_or_else(|error| panic!("cannot run {command}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Output {
            command,
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs it, expects success, and gives its standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        let output = self.output();
        assert!(output.succeeded(), "{output}");
        output.stdout
    }

    /// Runs it, expects failure, and gives its standard error.
    #[track_caller]
    pub fn fails(self) -> String {
        let output = self.output();
        assert!(
            output.code.is_some_and(|code| code != 0),
            "expected an error from {output}"
        );
        output.stderr
    }

    /// Runs it, expects success, and parses its standard output.
    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.succeeds();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("not JSON: {error}\n{text}"))
    }
}

pub struct Output {
    command: String,
    /// Nothing if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}`, exit code {:?}\n{}{}",
            self.command, self.code, self.stdout, self.stderr
        )
    }
}

//! Wraps the file that a parser reads, to enforce the limits and to track the line that the parser is on.

use std::{
    cell::Cell,
    io::{self, BufRead, Read},
};

use super::{FREE_ENTRIES, MAX_DEPTH, MAX_GIB, MIN_ENTRY_BYTES, SnapshotCause, SnapshotError};

pub struct LimitedReader<'a, R> {
    text: R,
    /// The line that was handed out last. No read goes past the end of a line, so a parser's buffer is never ahead.
    line: &'a Cell<usize>,
    line_ended: bool,
    bytes: u64,
    /// About how many entries of lists and maps have been read: the commas, and in YAML the line ends too.
    entries: u64,
    /// serde_json skips a value of any depth. The YAML parser has a limit of its own.
    nesting: Option<JsonNesting>,
    refusal: Option<SnapshotError>,
}

#[derive(Default)]
struct JsonNesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl<'a, R: BufRead> LimitedReader<'a, R> {
    pub fn new(text: R, is_json: bool, line: &'a Cell<usize>) -> Self {
        Self {
            text,
            line,
            line_ended: false,
            bytes: 0,
            entries: 0,
            nesting: is_json.then(JsonNesting::default),
            refusal: None,
        }
    }

    /// Why reading was stopped. It takes precedence over the parser's resulting error.
    pub fn into_refusal(self) -> Option<SnapshotError> {
        self.refusal
    }

    fn next_line(&mut self, into: &mut [u8]) -> Result<usize, SnapshotCause> {
        let available = self.text.fill_buf()?;
        if self.line_ended && !available.is_empty() {
            self.line.set(self.line.get() + 1);
        }
        let (mut length, mut ended) = (0, false);
        for (&byte, slot) in available.iter().zip(into) {
            // No text holds a NUL, and a YAML parser may take one for the end of the file.
            if byte == 0 {
                return Err(SnapshotCause::NotText);
            }
            let ends_entry = match &mut self.nesting {
                Some(nesting) => {
                    nesting.step(byte)?;
                    byte == b',' && !nesting.in_string
                }
                None => matches!(byte, b',' | b'\n' | b'\r'),
            };
            self.entries += u64::from(ends_entry);
            (*slot, length, ended) = (byte, length + 1, byte == b'\n');
            if ended {
                break;
            }
        }
        self.text.consume(length);
        (self.line_ended, self.bytes) = (ended, self.bytes + length as u64);
        if self.bytes > MAX_GIB << 30 {
            Err(SnapshotCause::TooLarge)
        } else if self.entries > FREE_ENTRIES + self.bytes / MIN_ENTRY_BYTES {
            Err(SnapshotCause::TooDense)
        } else {
            Ok(length)
        }
    }
}

impl<R: BufRead> Read for LimitedReader<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.refusal.is_none() {
            match self.next_line(into) {
                Ok(length) => return Ok(length),
                Err(cause) => self.refusal = Some(cause.at(self.line.get())),
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}

impl JsonNesting {
    fn step(&mut self, byte: u8) -> Result<(), SnapshotCause> {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b'{' | b'[' if self.depth == MAX_DEPTH => return Err(SnapshotCause::TooDeep),
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        Ok(())
    }
}

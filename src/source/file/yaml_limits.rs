//! Limits for the YAML parser that admit a dump of any size, but not a small file whose aliases expand to gigabytes.

use std::{
    cell::Cell,
    io::{self, Read},
};

use super::MAX_DEPTH;

/// How much text aliases may add to a document.
const MAX_ALIAS_TEXT: u64 = 64 << 20;
/// How much of a pipe is buffered in order to learn its length.
const READ_AHEAD: u64 = 64 << 20;
/// For a longer pipe. Times the parser's limit of 50,000 aliases, it comes to 200 MB.
const MAX_ANCHOR_TEXT_OF_UNKNOWN_LENGTH: usize = 4 << 10;
/// The parser buffers a key, or the value of a merge key, whole and at fifty times its size, before any limit on values applies.
pub const MAX_OBJECT_MIB: usize = 8;

thread_local! {
    /// The parser takes a stream's documents only as owned values, so their reader can be handed no state.
    static BYTES_OF_OBJECT: Cell<usize> = const { Cell::new(0) };
}

/// Gives the parser at most `MAX_OBJECT_MIB` between two calls of `begin_object`.
pub struct ObjectLimit<R> {
    text: R,
    pub is_exceeded: bool,
}

impl<R> ObjectLimit<R> {
    pub fn new(text: R) -> Self {
        begin_object();
        Self {
            text,
            is_exceeded: false,
        }
    }
}

impl<R: Read> Read for ObjectLimit<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.is_exceeded |= BYTES_OF_OBJECT.get() > MAX_OBJECT_MIB << 20;
        if self.is_exceeded {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let length = self.text.read(into)?;
        BYTES_OF_OBJECT.set(BYTES_OF_OBJECT.get() + length);
        Ok(length)
    }
}

pub fn begin_object() {
    BYTES_OF_OBJECT.set(0);
}

/// Reads the start of a stream into `start`. Gives the stream's length, if that was all of it.
pub fn read_ahead(stream: impl Read, start: &mut Vec<u8>) -> io::Result<Option<u64>> {
    let length = stream.take(READ_AHEAD).read_to_end(start)? as u64;
    Ok((length < READ_AHEAD).then_some(length))
}

/// The parser counts a document's own text and that of its aliases together, so the limit must follow the length.
pub fn options(length: Option<u64>, max_values: usize) -> serde_saphyr::Options {
    let (max_text, max_anchor_text) = match length {
        // UTF-16 and escapes can take more bytes once they are decoded.
        Some(length) => (length * 2 + MAX_ALIAS_TEXT, MAX_ALIAS_TEXT as usize),
        None => (u64::MAX, MAX_ANCHOR_TEXT_OF_UNKNOWN_LENGTH),
    };
    serde_saphyr::options! {
        // The limit on the file's size replaces the parser's counts, which even a small cluster's dump exceeds.
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: max_values,
            max_documents: usize::MAX,
            max_total_scalar_bytes: usize::try_from(max_text).unwrap_or(usize::MAX),
            max_recorded_anchor_bytes: max_anchor_text,
            enforce_alias_anchor_ratio: false,
        },
        strict_booleans: true,
        emit_comments: false,
        with_snippet: false,
    }
}

//! Limits for the YAML parser that admit a dump of any size, but not a small file whose aliases expand to gigabytes.

use std::io::{self, Read};

use super::MAX_DEPTH;

/// How much text aliases may add to a document.
const MAX_ALIAS_TEXT: u64 = 64 << 20;
/// How much of a pipe is buffered in order to learn its length.
const READ_AHEAD: u64 = 64 << 20;
/// For a longer pipe. Times the parser's limit of 50,000 aliases, it comes to 200 MB.
const MAX_ANCHOR_TEXT_OF_UNKNOWN_LENGTH: usize = 4 << 10;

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

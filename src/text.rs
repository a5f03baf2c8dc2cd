//! Turns a file's bytes into text, however an editor or a shell saved it.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

const MIB: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("larger than the limit of {limit_mib} MiB")]
    TooLarge { limit_mib: u64 },
    #[error("line {line} is not UTF-8 text; save the file as UTF-8, or as UTF-16 with a byte-order mark")]
    NotText { line: usize },
}

/// The same bytes as UTF-8 without a byte-order mark. UTF-16 is recognised only by its byte-order mark.
pub fn utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// All of the text. Reading stops as soon as the limit is passed.
pub fn decode(bytes: impl Read, limit_mib: u64) -> Result<String, TextError> {
    let limit = limit_mib.saturating_mul(MIB);
    let mut decoded = Vec::new();
    if utf8(bytes).take(limit.saturating_add(1)).read_to_end(&mut decoded)? as u64 > limit {
        return Err(TextError::TooLarge { limit_mib });
    }
    let not_text = |bytes: &[u8], at: usize| TextError::NotText {
        line: 1 + bytes.iter().take(at).filter(|byte| **byte == b'\n').count(),
    };
    let text =
        String::from_utf8(decoded).map_err(|error| not_text(error.as_bytes(), error.utf8_error().valid_up_to()))?;
    // YAML and JSON allow no NUL, and a YAML parser may take one for the end of the file.
    match text.find('\0') {
        Some(at) => Err(not_text(text.as_bytes(), at)),
        None => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_names_the_encoding_and_is_dropped() {
        let marked = "\u{feff}größe: 1\n";
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes, 1).unwrap(), "größe: 1\n");
        }
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        for bytes in [&b"a: 1\n# gr\xf6\xdfe\n"[..], b"a: 1\nb\0"] {
            assert!(matches!(decode(bytes, 1), Err(TextError::NotText { line: 2 })));
        }
    }

    #[test]
    fn an_endless_stream_is_refused_at_the_limit() {
        assert!(matches!(
            decode(io::repeat(b' '), 1),
            Err(TextError::TooLarge { limit_mib: 1 })
        ));
    }
}

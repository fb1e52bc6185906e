//! Text as people save, paste and read it.

use std::ops::RangeInclusive;
use std::path::Path;

/// Takes UTF-8, and UTF-16 with its byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| damaged) {
        Some(at) => Err(format!("line {}: save the file as UTF-8", line_number(&text, at))),
        None => Ok(text.into_owned()),
    }
}

pub(crate) fn line_number(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ").trim().into()
}

/// Without the spaces and quotes that come with a pasted path.
pub(crate) fn path(text: &str) -> &Path {
    let bare = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{202a}\"'".contains(c));
    Path::new(if Path::new(text).exists() { text } else { bare })
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub(crate) fn port_range(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range =
        first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    range
        .filter(|range| !range.is_empty())
        .ok_or("a port is a number up to 65535, or a range such as 2300-2400")
}

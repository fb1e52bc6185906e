//! Setting values in a game's INI file, so that `GetPrivateProfileString` reads them back.
//!
//! Lines are edited as bytes, so every other line stays as it was, whatever it holds.

use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// DOS editors end a file with this. The C runtime reads nothing after it.
const END_OF_FILE: u8 = 0x1a;

pub(super) struct Entry<'a> {
    /// Empty for the lines before any header.
    pub(super) section: &'a str,
    pub(super) key: &'a str,
    pub(super) value: String,
}

/// The lines to write into one section, already encoded.
#[derive(Default)]
struct Section {
    header: Vec<u8>,
    /// By key in lower case.
    lines: BTreeMap<String, Vec<u8>>,
    is_written: bool,
}

/// Returns `file` with `entries` set. `encoding` is that of a file with no byte-order mark.
pub(super) fn set_entries(
    file: &[u8],
    encoding: &'static Encoding,
    entries: &[Entry],
) -> Result<Vec<u8>, String> {
    let Some((marked, mark_len)) = Encoding::for_bom(file) else {
        return edit_lines(file, encoding, entries);
    };
    let (mark, body) = file.split_at(mark_len);
    let encode_unit = match marked {
        _ if marked == UTF_16LE => u16::to_le_bytes,
        _ if marked == UTF_16BE => u16::to_be_bytes,
        _ => {
            // Wine needs the mark, and Windows takes it for part of the first line.
            let edited = edit_lines(body.trim_prefix(b"\r\n"), UTF_8, entries)?;
            return Ok([mark, b"\r\n", &edited].concat());
        }
    };
    let text = marked.decode_without_bom_handling_and_without_replacement(body);
    let edited = edit_lines(text.ok_or("it is not valid UTF-16")?.as_bytes(), UTF_8, entries)?;
    let text = String::from_utf8_lossy(&edited);
    Ok(mark.iter().copied().chain(text.encode_utf16().flat_map(encode_unit)).collect())
}

/// Puts the entries first in the first section of their name, since the first match is the one
/// that is read, and removes their older lines.
fn edit_lines(
    file: &[u8],
    encoding: &'static Encoding,
    entries: &[Entry],
) -> Result<Vec<u8>, String> {
    if file.contains(&0) {
        return Err("it is not plain text".into());
    }
    let mut sections = encode_sections(encoding, entries)?;
    let (mut output, mut current) = (Vec::new(), String::new());
    sections.entry(current.clone()).or_default().write_lines(&mut output);
    for line in split_lines(file.trim_suffix(&[END_OF_FILE])) {
        let (text, _) = encoding.decode_without_bom_handling(line);
        let text = text.trim_ascii();
        let Some(header) = text.strip_prefix('[') else {
            let key = text.split('=').next().unwrap_or_default().trim_ascii().to_lowercase();
            if !sections.get(&current).is_some_and(|section| section.lines.contains_key(&key)) {
                write_line(&mut output, line);
            }
            continue;
        };
        let name = header.split(']').next().unwrap_or_default();
        current = name.trim_ascii().to_lowercase();
        let Some(section) = sections.get_mut(&current) else {
            write_line(&mut output, line);
            continue;
        };
        // Wine ends the name at the last bracket of the line, and a game's own parser may not trim
        // it. So a header with inner spaces, or without exactly one closing bracket, is rewritten.
        if name == name.trim_ascii() && header.matches(']').count() == 1 {
            write_line(&mut output, line);
        } else {
            let comment = line.splitn(2, |byte| *byte == b']').nth(1).unwrap_or_default();
            if !comment.trim_ascii().is_empty() {
                write_line(&mut output, &[b";", comment].concat());
            }
            write_line(&mut output, &section.header);
        }
        section.write_lines(&mut output);
    }
    for section in sections.values_mut().filter(|section| !section.is_written) {
        write_line(&mut output, &section.header);
        section.write_lines(&mut output);
    }
    Ok(output)
}

/// By section name in lower case.
fn encode_sections(
    encoding: &'static Encoding,
    entries: &[Entry],
) -> Result<BTreeMap<String, Section>, String> {
    let encode = |text: String| {
        let (bytes, ..) = encoding.encode(&text);
        let is_lossless = encoding.decode_without_bom_handling(&bytes).0 == text;
        let format_error = || format!("its encoding, {}, cannot hold `{text}`", encoding.name());
        is_lossless.then(|| bytes.to_vec()).ok_or_else(format_error)
    };
    let mut sections = BTreeMap::<_, Section>::new();
    for Entry { section: name, key, value } in entries {
        // A reader drops the spaces round a value unless they are inside quotes.
        let quote = if value.trim_ascii() == value { "" } else { "\"" };
        let section = sections.entry(name.to_lowercase()).or_default();
        section.header = encode(format!("[{name}]"))?;
        let line = encode(format!("{key} = {quote}{value}{quote}"))?;
        if section.lines.insert(key.to_lowercase(), line).is_some() {
            return Err(format!("the profile sets {key} in [{name}] twice"));
        }
    }
    Ok(sections)
}

impl Section {
    fn write_lines(&mut self, output: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.is_written, true) {
            self.lines.values().for_each(|line| write_line(output, line));
        }
    }
}

/// Each line with its terminator: CR LF, LF or CR.
fn split_lines(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    file.chunk_by(|byte, next| *byte != b'\n' && (*byte != b'\r' || *next == b'\n'))
}

fn write_line(output: &mut Vec<u8>, line: &[u8]) {
    output.extend(line);
    if !matches!(line.last(), Some(b'\r' | b'\n')) {
        output.extend(b"\r\n");
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    fn set_one(
        file: &[u8],
        encoding: &'static Encoding,
        [section, key, value]: [&str; 3],
    ) -> Result<Vec<u8>, String> {
        let entries = [Entry { section, key, value: value.into() }];
        let output = set_entries(file, encoding, &entries)?;
        assert_eq!(set_entries(&output, encoding, &entries).as_ref(), Ok(&output), "a second pass");
        Ok(output)
    }

    #[test]
    fn only_the_named_entry_changes() {
        let file = b"ip=0\n[main] \r\nname = Jos\xe9\r\n;ip=3\nIP=1\r\n[other]\nip=2";
        assert_eq!(
            set_one(file, WINDOWS_1252, ["MAIN", "ip", "9"]).unwrap(),
            b"ip=0\n[main] \r\nip = 9\r\nname = Jos\xe9\r\n;ip=3\n[other]\nip=2\r\n"
        );
        assert!(
            set_one(file, WINDOWS_1252, ["", "ip", "9"]).unwrap().starts_with(b"ip = 9\r\n[main]")
        );
    }

    #[test]
    fn every_form_of_a_header_is_the_same_section() {
        for (file, expected) in [
            ("", "[Net]\r\nip = 9\r\n"),
            ("[Net] ; LAN\nip=1\n", "[Net] ; LAN\nip = 9\r\n"),
            ("\t[NET]\nip=1\n", "\t[NET]\nip = 9\r\n"),
            ("[ Net ]\nip=1\n", "[Net]\r\nip = 9\r\n"),
            ("[Net\nip=1\n", "[Net]\r\nip = 9\r\n"),
            ("[Net] ; see [2]\nip=1\n", "; ; see [2]\n[Net]\r\nip = 9\r\n"),
            ("[A]\rip=0\r[Net]\rip=1\rb=2\r", "[A]\rip=0\r[Net]\rip = 9\r\nb=2\r"),
            ("[Net]\na=1\n[net]\nip=1\n", "[Net]\nip = 9\r\na=1\n[net]\n"),
            ("[Net2]\nip=1\n\x1a", "[Net2]\nip=1\n[Net]\r\nip = 9\r\n"),
            ("\u{feff}[Net]\nip=1\n", "\u{feff}\r\n[Net]\nip = 9\r\n"),
        ] {
            let output = set_one(file.as_bytes(), WINDOWS_1252, ["Net", "ip", "9"]).unwrap();
            assert_eq!(String::from_utf8(output).unwrap(), expected);
        }
    }

    #[test]
    fn text_is_matched_and_written_in_the_files_encoding() {
        for (encoding, file, entry, expected) in [
            (
                WINDOWS_1252,
                "[RÉSEAU]\nClé=1\n",
                ["Réseau", "CLÉ", "Zoë €"],
                "[RÉSEAU]\nCLÉ = Zoë €\r\n",
            ),
            (WINDOWS_1251, "[Сеть]\n", ["сеть", "n", " Юля"], "[Сеть]\nn = \" Юля\"\r\n"),
            // The second byte of this character is a closing bracket in ASCII.
            (SHIFT_JIS, "[ゾ]\nn=1\n", ["ゾ", "n", "鮑"], "[ゾ]\nn = 鮑\r\n"),
        ] {
            let output = set_one(&encoding.encode(file).0, encoding, entry).unwrap();
            assert_eq!(output, *encoding.encode(expected).0);
        }
        for encode_unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let encode = |text: &str| text.encode_utf16().flat_map(encode_unit).collect::<Vec<_>>();
            let output = set_one(&encode("\u{feff}[A]\nn=1\n"), WINDOWS_1252, ["A", "n", "Юля"]);
            assert_eq!(output, Ok(encode("\u{feff}[A]\nn = Юля\r\n")));
        }
    }

    #[test]
    fn what_cannot_be_read_back_is_refused() {
        let get_error = |file, value| set_one(file, WINDOWS_1252, ["A", "n", value]).unwrap_err();
        assert_eq!(get_error(b"", "Юля"), "its encoding, windows-1252, cannot hold `n = Юля`");
        assert_eq!(get_error(b"[\0A\0]\0", "1"), "it is not plain text");
        assert_eq!(get_error(b"\xff\xfe\x00\xd8", "1"), "it is not valid UTF-16");
        let entries = ["ip", "IP"].map(|key| Entry { section: "A", key, value: "1".into() });
        assert_eq!(
            set_entries(b"", UTF_8, &entries),
            Err("the profile sets IP in [A] twice".into())
        );
    }
}

//! Making a program that has not started yet import one more DLL, before all its others.

use serde::{Deserialize, Serialize};

/// Headers are read from this much of the start of an image.
pub const HEADERS_LEN: usize = 4096;

pub const DESCRIPTOR_LEN: usize = 20;

// Indexes of data directories.
const IMPORTS: usize = 1;
const BOUND_IMPORTS: usize = 11;
const ADDRESS_TABLE: usize = 12;
const CLR: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsuitable {
    #[error("it is not a 32-bit or 64-bit Windows program for x86")]
    NotPe,
    #[error("it is a .NET program, which Windows would start without the redirection")]
    Managed,
}

/// New bytes for one data directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub offset: usize,
    pub bytes: [u8; 8],
}

pub struct Headers<'a> {
    bytes: &'a [u8],
    /// The offset of the `PE` signature.
    nt: usize,
    pub bits: u32,
}

impl<'a> Headers<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Unsuitable> {
        let mut headers = Self { bytes, nt: 0, bits: 0 };
        headers.nt = (headers.u32(0x3c) as usize).min(bytes.len());
        headers.bits = match (
            bytes.starts_with(b"MZ"),
            headers.u32(headers.nt),
            headers.u16(headers.nt + 4),
        ) {
            (true, 0x4550, 0x014c) => 32,
            (true, 0x4550, 0x8664) => 64,
            _ => return Err(Unsuitable::NotPe),
        };
        if headers.u32(headers.directory(0) - 4) as usize <= ADDRESS_TABLE {
            return Err(Unsuitable::NotPe);
        }
        if headers.u32(headers.directory(0) - 4) as usize > CLR
            && headers.u32(headers.directory(CLR)) != 0
        {
            return Err(Unsuitable::Managed);
        }
        Ok(headers)
    }

    pub fn image_len(&self) -> u32 {
        self.u32(self.nt + 80)
    }

    /// Where the import descriptors are, from the image's base. Zero if there are none.
    pub fn imports(&self) -> u32 {
        self.u32(self.directory(IMPORTS))
    }

    /// An import table for the address `at`: `export` from `dll`, then the `old` descriptors.
    pub fn import_table(&self, at: u32, dll: &[u8], export: &[u8], old: &[u8]) -> Vec<u8> {
        let thunks = (old.len() + 2 * DESCRIPTOR_LEN).next_multiple_of(8) as u32;
        let (lookup, addresses, hint) = (at + thunks, at + thunks + 16, at + thunks + 32);
        let name = hint + 2 + export.len() as u32 + 1;
        let mut table = [lookup, 0, 0, name, addresses].map(u32::to_le_bytes).concat();
        table.extend_from_slice(old);
        table.resize(thunks as usize, 0);
        // Sixteen bytes hold one entry and its terminator in either width.
        table.extend([u128::from(hint).to_le_bytes(); 2].concat());
        table.extend([&[0, 0], export, &[0], dll, &[0]].concat());
        table
    }

    /// The header changes that put such a table into use.
    pub fn patches(&self, at: u32, old_len: usize) -> Vec<Patch> {
        let patch = |index, address: u32, len: u32| Patch {
            offset: self.directory(index),
            bytes: (u64::from(len) << 32 | u64::from(address)).to_le_bytes(),
        };
        // Bound imports would let the loader skip the table.
        let mut patches = vec![
            patch(IMPORTS, at, (old_len + 2 * DESCRIPTOR_LEN) as u32),
            patch(BOUND_IMPORTS, 0, 0),
        ];
        // Without this directory the loader makes writable only the section with the descriptors.
        if self.u32(self.directory(ADDRESS_TABLE)) == 0 {
            patches.extend(
                self.section_of(self.imports())
                    .map(|(start, len)| patch(ADDRESS_TABLE, start, len)),
            );
        }
        patches
    }

    /// What undoes `patch`.
    pub fn original(&self, patch: &Patch) -> Patch {
        Patch { offset: patch.offset, bytes: self.array(patch.offset) }
    }

    fn section_of(&self, address: u32) -> Option<(u32, u32)> {
        let first = self.nt + 24 + usize::from(self.u16(self.nt + 20));
        (0..usize::from(self.u16(self.nt + 6)))
            .map(|index| (self.u32(first + 40 * index + 12), self.u32(first + 40 * index + 16)))
            .find(|(start, len)| address.checked_sub(*start).is_some_and(|offset| offset < *len))
    }

    fn directory(&self, index: usize) -> usize {
        self.nt + if self.bits == 32 { 120 } else { 136 } + 8 * index
    }

    fn u16(&self, offset: usize) -> u16 {
        u16::from_le_bytes(self.array(offset))
    }

    fn u32(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.array(offset))
    }

    /// Zeros past the end, which no check accepts.
    fn array<const N: usize>(&self, offset: usize) -> [u8; N] {
        self.bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(edits: &[(usize, u32)]) -> Vec<u8> {
        let mut bytes = vec![0; 512];
        let base = [(0, 0x5a4d), (0x3c, 64), (64, 0x4550), (68, 0x0001_014c), (84, 224), (180, 16)];
        let imports_in_a_section = [(192, 0x2010), (324, 0x2000), (328, 0x200)];
        for (offset, value) in base.iter().chain(&imports_in_a_section).chain(edits) {
            bytes[*offset..][..4].copy_from_slice(&value.to_le_bytes());
        }
        bytes
    }

    #[test]
    fn only_native_x86_programs_are_taken() {
        assert_eq!(Headers::parse(&image(&[])).map(|headers| headers.bits), Ok(32));
        for (edit, error) in [
            ((0, 0), Unsuitable::NotPe),
            ((0x3c, u32::MAX), Unsuitable::NotPe),
            ((68, 0xaa64), Unsuitable::NotPe),
            ((296, 0x3000), Unsuitable::Managed),
        ] {
            assert_eq!(Headers::parse(&image(&[edit])).err(), Some(error));
        }
    }

    #[test]
    fn a_missing_address_table_becomes_the_section_of_the_imports() {
        let bytes = image(&[]);
        let patches = Headers::parse(&bytes).unwrap().patches(0x9000, 20);
        assert_eq!(patches[0], Patch { offset: 192, bytes: [0, 0x90, 0, 0, 60, 0, 0, 0] });
        assert_eq!(patches[2], Patch { offset: 280, bytes: [0, 0x20, 0, 0, 0, 2, 0, 0] });
    }
}

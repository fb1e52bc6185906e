//! What people paste and save.

use signaling::{Identity, Invite};
use vln_protocol::Name;

use super::records::{IDENTITY, door};
use crate::profile::{Blanks, Profile};
use crate::settings::Settings;

pub(super) fn invites(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(invite) = text.parse::<Invite>() {
        assert_eq!(invite.to_link().parse(), Ok(invite));
    }
    if let Ok(name) = text.parse::<Name>() {
        assert!(
            !name.as_str().contains(char::is_control)
                && name.numbered(254).as_str().parse::<Name>().is_ok()
        );
        assert_eq!(name.as_str().parse(), Ok(name.clone()), "another member would refuse it");
    }
    if let Ok(code) = text.parse::<matchmaker::Code>() {
        assert_eq!(code.to_string().parse(), Ok(code));
    }
    let _ = matchmaker::Fight::parse(&text);
}

pub(super) fn invite_seeds() -> Vec<Vec<u8>> {
    let link = door().invite().to_link();
    [&link, &format!("> <vlan:{link}>."), "VS 2345-6789", "fight @bob", "\u{feff} Zoë"]
        .map(Vec::from)
        .into()
}

/// Every file that is read: profiles, settings, the identity, and a game's own INI file and program.
pub(super) fn profiles(input: &[u8]) {
    match Profile::parse(input) {
        Ok(profile) => profile
            .client
            .arguments
            .iter()
            .for_each(|argument| drop(argument.fill(&Blanks::default()))),
        Err(message) => assert!(!message.contains(char::is_control)),
    }
    let _ = (
        Settings::from_stored(input),
        Identity::from_stored(&String::from_utf8_lossy(input)),
        crate::ini::set_entries(
            input,
            encoding_rs::SHIFT_JIS,
            &[crate::ini::Entry { section: "main", key: "ip", value: "1".into() }],
        ),
    );
    let _ = (
        winsock_handover::Ticket::from_text(&String::from_utf8_lossy(input)),
        winsock_handover::Handover::from_block(input),
    );
    if let Ok(headers) = winsock_handover::pe::Headers::parse(input) {
        let _ = (headers.image_len(), headers.imports());
        headers.patches(0x1000, 40).iter().for_each(|patch| _ = headers.original(patch));
    }
}

pub(super) fn profile_seeds() -> Vec<Vec<u8>> {
    let mut program = vec![0; 512];
    for (at, bytes) in [
        (0, &b"MZ"[..]),
        (0x3c, &[64]),
        (64, b"PE\0\0\x4c\x01"),
        (84, &[224, 0, 2, 1, 0x0b, 1]),
        (180, &[16]),
    ] {
        program[at..][..bytes.len()].copy_from_slice(bytes);
    }
    let texts = [
        include_str!("../../../../launcher/profiles/liquid-war.toml"),
        include_str!("../../../../launcher/profiles/chocolate-doom.toml"),
        r#"{"version":1,"name":"Zoë","place":"server","server":"http://a.example/","programs":["/d.exe"]}"#,
        &IDENTITY.to_stored(),
    ];
    texts.map(Vec::from).into_iter().chain([program]).collect()
}

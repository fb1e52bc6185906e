//! Trials of the real cores: [`simulation`] with honest members, and [`fuzz`] with any input.
#![forbid(unsafe_code)]

pub mod fuzz;
mod model;
mod net;
pub mod simulation;

// The program's parsers are private to it.
#[path = "../../../launcher/src/bin/vlan/games/ini.rs"]
mod ini;
#[path = "../../../launcher/src/bin/vlan/games/profile.rs"]
#[expect(dead_code)]
mod profile;
#[path = "../../../launcher/src/bin/vlan/settings.rs"]
#[expect(dead_code)]
mod settings;
#[path = "../../../launcher/src/bin/vlan/text.rs"]
#[expect(dead_code)]
mod text;

use std::assert_matches;

use super::*;

const FIRST: PlayerId = PlayerId([2; 16]);
const SECOND: PlayerId = PlayerId([3; 16]);

fn parse_name(text: &str) -> Name {
    text.parse().unwrap()
}

/// `FIRST` was kicked as Bob, and `SECOND` is now connected as Bob on the returned link.
fn create_room_with_reused_name() -> (Rig, LinkId) {
    let mut fixture = Rig::host(Rules::default());
    fixture.admit(2, "Bob").unwrap();
    fixture.room.remove(fixture.now, &parse_name("Bob"), false).unwrap();
    let link = fixture.admit(3, "Bob").unwrap().link;
    fixture.connect(link);
    (fixture, link)
}

#[test]
fn a_ban_by_the_id_of_a_removed_row_spares_the_newcomer_of_that_name() {
    let (mut fixture, link) = create_room_with_reused_name();
    let status = fixture.room.status();
    assert_eq!(status.members[1].id, Some(parse_name(&"03".repeat(16))));
    assert_eq!(fixture.room.remove(fixture.now, &status.requests[0].id, true), Ok(FIRST));
    assert!(fixture.room.has_link(link));
    assert_eq!(fixture.admit(2, "Bob"), Err(Refusal::Banned));
    assert_eq!(fixture.room.status().bans, [Ban { id: FIRST.to_name(), name: parse_name("Bob") }]);
}

#[test]
fn an_ambiguous_ban_is_refused_with_its_candidates_and_a_kick_means_the_member() {
    let (mut fixture, link) = create_room_with_reused_name();
    let error = fixture.room.remove(fixture.now, &parse_name("bob"), true).unwrap_err();
    assert_eq!(
        error.to_string().lines().skip(1).collect::<Vec<_>>(),
        [
            "  02020202020202020202020202020202  Bob, removed",
            "  03030303030303030303030303030303  Bob, in the room at 10.77.0.3"
        ]
    );
    assert!(fixture.room.has_link(link) && fixture.room.status().bans.is_empty());
    assert_eq!(fixture.room.remove(fixture.now, &parse_name("bob"), false), Ok(SECOND));

    fixture.room.handle_timeout(Duration::from_secs(3600));
    let after_expiry = fixture.room.remove(fixture.now, &parse_name("bob"), true);
    assert_matches!(after_expiry, Err(ModerationError::Ambiguous(both)) if both.len() == 2);
}

#[test]
fn a_waiting_player_makes_a_removed_players_name_ambiguous() {
    let (mut fixture, _) = create_room_with_reused_name();
    fixture.room.remove(fixture.now, &SECOND.to_name(), true).unwrap();
    fixture.room.set_approval(true);
    assert_eq!(fixture.admit(4, "Bob"), Err(Refusal::Pending));
    let result = fixture.room.remove(fixture.now, &parse_name("Bob"), true);
    assert_matches!(result, Err(ModerationError::Ambiguous(both)) if both.len() == 2);
}

#[test]
fn unbanning_affects_one_player_who_then_needs_approval_again() {
    let (mut fixture, _) = create_room_with_reused_name();
    assert_eq!(fixture.room.unban(&parse_name("Bob")), Err(ModerationError::NotBanned));
    fixture.room.remove(fixture.now, &FIRST.to_name(), true).unwrap();
    assert_eq!(fixture.room.remove(fixture.now, &parse_name("Bob"), true), Ok(SECOND));
    assert_matches!(fixture.room.unban(&parse_name("Bob")), Err(ModerationError::Ambiguous(_)));
    assert_eq!(fixture.room.unban(&FIRST.to_name()), Ok(FIRST));
    fixture.room.set_approval(true);
    assert_eq!(
        [2, 3].map(|player| fixture.admit(player, "Bob")),
        [Err(Refusal::Pending), Err(Refusal::Banned)]
    );
}

#[test]
fn a_name_cannot_pass_for_an_id() {
    let mut fixture = Rig::host(Rules { approval: true, ..Rules::default() });
    let id = PlayerId([0xab; 16]).to_name();
    assert_eq!(fixture.admit(3, id.as_str()), Err(Refusal::Pending));
    assert_eq!(fixture.room.decide(fixture.now, &id, true), Err(ModerationError::NotFound));
    let listed_name = fixture.room.status().requests.remove(0).name;
    assert_eq!(fixture.room.decide(fixture.now, &listed_name, true), Ok(SECOND));
    assert_eq!(PlayerId::from_name(&parse_name(&"AB".repeat(16))), Some(PlayerId([0xab; 16])));
    assert_eq!(PlayerId::from_name(&parse_name(&format!("+{}", "a".repeat(31)))), None);
}

#[test]
fn a_room_holds_1024_bans() {
    let mut fixture = Rig::host(Rules::default());
    let mut ban_new_player = |number: u128| {
        let player = PlayerId(number.to_be_bytes());
        fixture.room.admit(fixture.now, player, parse_name("x")).unwrap();
        fixture.room.remove(fixture.now, &player.to_name(), true).err()
    };
    assert_eq!((0..1024).find_map(&mut ban_new_player), None);
    assert_eq!(ban_new_player(1024), Some(ModerationError::TooManyBans));
}

//! A real door and a real applicant, with a hostile store between them.

use std::assert_matches;

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use vln_protocol::Subnet;

use super::*;
use crate::{Applicant, Reply};

const NOW: UnixTime = 1_800_000_000;
const SDP: &str = "a=fingerprint:sha-256 AB:CD";

struct Rig {
    door: Door,
    bob: Identity,
    rng: ChaCha20Rng,
}

fn grant() -> Grant {
    Grant {
        subnet: Subnet::ROOM,
        address: [10, 77, 0, 2].into(),
        name: "Bob".parse().unwrap(),
        epoch: 5,
        stun: Vec::new(),
    }
}

fn from_account(bytes: &[u8]) -> Record {
    Record { bytes: bytes.into(), account: Some(7) }
}

impl Rig {
    fn new() -> Self {
        let mut rng = ChaCha20Rng::seed_from_u64(1);
        let door =
            Door::new(Identity::generate(&mut rng), "http://127.0.0.1/".parse().unwrap(), &mut rng);
        Self { door, bob: Identity::generate(&mut rng), rng }
    }

    fn apply(&mut self, invite: Invite, rejoin: Option<Secret>) -> (Applicant, Vec<u8>) {
        let applicant = Applicant::new(invite, self.bob.clone(), rejoin, &mut self.rng);
        let join = applicant.join(NOW, grant().name, Purpose::Join, &mut self.rng);
        (applicant, join)
    }

    /// Gives the door a join, admits whoever knocks, and returns the record that it posts.
    fn reply_to(&mut self, join: &[u8]) -> Result<Vec<u8>, Rejected> {
        self.door.handle_record(NOW, &from_account(join), &mut self.rng)?;
        loop {
            match self.door.poll_output().unwrap() {
                DoorOutput::Event(DoorEvent::Knocked { attempt, .. }) => {
                    self.door.offer(NOW, &attempt, grant(), SDP.into(), &mut self.rng);
                }
                DoorOutput::Post(_, record) => return Ok(record),
                DoorOutput::Remove(_) => {}
                other => panic!("{other:?}"),
            }
        }
    }

    fn try_joining(&mut self, invite: Invite, rejoin: Option<Secret>) -> Result<Secret, Refusal> {
        let (mut applicant, join) = self.apply(invite, rejoin);
        match applicant.handle_record(NOW, &self.reply_to(&join).unwrap()).unwrap() {
            Reply::Offer { rejoin, .. } => Ok(rejoin),
            Reply::Refused(refusal) => Err(refusal),
            Reply::Pending => panic!("nobody was held"),
        }
    }
}

#[test]
fn three_sealed_records_make_a_link_and_are_then_removed() {
    let mut rig = Rig::new();
    let (mut applicant, join) = rig.apply(rig.door.invite.clone(), None);
    let offer = rig.reply_to(&join).unwrap();
    let Ok(Reply::Offer { grant: given, sdp, .. }) = applicant.handle_record(NOW, &offer) else {
        panic!()
    };
    assert_eq!((given, sdp.as_str()), (grant(), SDP));
    let answer = applicant.answer(NOW, SDP, &mut rig.rng).unwrap();
    rig.door.handle_record(NOW, &from_account(&answer), &mut rig.rng).unwrap();
    assert_eq!(rig.door.poll_output(), Some(DoorOutput::Remove(applicant.inbox())));
    assert_matches!(
        rig.door.poll_output(),
        Some(DoorOutput::Event(DoorEvent::Answered { sdp, .. })) if sdp == SDP
    );

    for record in [&join, &offer, &answer] {
        for hidden in
            [&b"fingerprint"[..], b"Bob", &rig.door.invite.secret.0, &rig.door.invite.room.0]
        {
            assert!(!record.windows(hidden.len()).any(|window| window == hidden));
        }
        assert_eq!(
            rig.door.handle_record(NOW, &from_account(record), &mut rig.rng),
            Err(Rejected::Sequence)
        );
    }
    assert_eq!(applicant.handle_record(NOW, &offer), Err(Rejected::Sequence));
}

#[test]
fn no_byte_of_an_offer_or_answer_can_be_changed() {
    let mut rig = Rig::new();
    let (mut applicant, join) = rig.apply(rig.door.invite.clone(), None);
    let flips = |record: &Vec<u8>| {
        let flip = |at: usize| [&record[..at], &[record[at] ^ 1], &record[at + 1..]].concat();
        (0..record.len()).map(flip).collect::<Vec<_>>()
    };
    let offer = rig.reply_to(&join).unwrap();
    assert!(flips(&offer).iter().all(|changed| applicant.handle_record(NOW, changed).is_err()));
    applicant.handle_record(NOW, &offer).unwrap();
    let answer = applicant.answer(NOW, SDP, &mut rig.rng).unwrap();
    assert!(
        flips(&answer).iter().all(|changed| rig
            .door
            .handle_record(NOW, &from_account(changed), &mut rig.rng)
            .is_err())
    );
}

#[test]
fn a_friend_with_the_invite_cannot_pose_as_the_host() {
    let (mut rig, mut impostor) = (Rig::new(), Rig::new());
    impostor.door.identity = Identity::generate(&mut impostor.rng);
    let (mut applicant, join) = rig.apply(rig.door.invite.clone(), None);
    assert_eq!(
        applicant.handle_record(NOW, &impostor.reply_to(&join).unwrap()),
        Err(Rejected::FalseHost)
    );
    assert!(applicant.handle_record(NOW, &rig.reply_to(&join).unwrap()).is_ok());
}

#[test]
fn a_proof_is_worthless_under_another_key() {
    let mut rig = Rig::new();
    let (room, (_, join)) = (rig.door.invite.room, rig.apply(rig.door.invite.clone(), None));
    let envelope = Envelope::parse(&join).unwrap();
    let stolen = || envelope.open::<Signed<Join>>(keys::join_key(room), NOW).unwrap();
    let (thief, thiefs_key) =
        (Identity::generate(&mut rig.rng), Ephemeral::generate(&mut rig.rng).public());
    let other_key = Ephemeral::generate(&mut rig.rng).public();
    let mut reply_to = |key: &Vec<u8>, signed: Signed<Join>| {
        let label = Label { kind: Kind::Join, key: key.clone(), epoch: 0 };
        let record = Envelope::seal(
            label,
            keys::join_key(room),
            NOW,
            &signed,
            &mut ChaCha20Rng::seed_from_u64(2),
        );
        rig.reply_to(&record).map(|reply| Envelope::parse(&reply).unwrap().label.kind)
    };
    assert_eq!(reply_to(&thiefs_key, stolen()), Err(Rejected::Signature));
    let bob = Rig::new().bob;
    for (signer, key) in [(&thief, &thiefs_key), (&thief, &envelope.label.key), (&bob, &other_key)]
    {
        assert_eq!(
            reply_to(key, Signed::new(signer, JOIN, &(room, key), stolen().letter)),
            Ok(Kind::Refusal)
        );
    }
}

#[test]
fn a_rotation_stops_old_invites_but_not_members() {
    let mut rig = Rig::new();
    let old = rig.door.invite.clone();
    let rejoin = rig.try_joining(old.clone(), None).unwrap();
    rig.door.rotate(&mut rig.rng);
    assert_eq!(rig.try_joining(old.clone(), None), Err(Refusal::InviteInvalid));
    assert_eq!(
        rig.try_joining(Invite { epoch: 1, ..old.clone() }, None),
        Err(Refusal::InviteInvalid)
    );
    assert_eq!(rig.try_joining(old.clone(), Some(rejoin)), Ok(rejoin));
    rig.door.revoke(rig.bob.player(), false);
    assert_eq!(rig.try_joining(old, Some(rejoin)), Err(Refusal::InviteInvalid));
    assert!(rig.try_joining(rig.door.invite.clone(), None).is_ok());
}

#[test]
fn an_offer_that_was_being_prepared_does_not_undo_a_ban() {
    let mut rig = Rig::new();
    let (_, join) = rig.apply(rig.door.invite.clone(), None);
    rig.door.handle_record(NOW, &from_account(&join), &mut rig.rng).unwrap();
    let Some(DoorOutput::Event(DoorEvent::Knocked { attempt, .. })) = rig.door.poll_output() else {
        panic!()
    };
    rig.door.revoke(rig.bob.player(), true);
    rig.door.offer(NOW, &attempt, grant(), SDP.into(), &mut rig.rng);
    assert_eq!(rig.door.poll_output(), None);
    assert_eq!(rig.try_joining(rig.door.invite.clone(), None), Err(Refusal::Denied));
}

#[test]
fn a_held_attempt_can_still_be_offered_a_place() {
    let mut rig = Rig::new();
    let (mut applicant, join) = rig.apply(rig.door.invite.clone(), None);
    rig.door.handle_record(NOW, &from_account(&join), &mut rig.rng).unwrap();
    let Some(DoorOutput::Event(DoorEvent::Knocked { attempt, .. })) = rig.door.poll_output() else {
        panic!()
    };
    rig.door.hold(NOW, &attempt, &mut rig.rng);
    rig.door.offer(NOW, &attempt, grant(), SDP.into(), &mut rig.rng);
    let mut next = || {
        let Some(DoorOutput::Post(_, record)) = rig.door.poll_output() else { panic!() };
        applicant.handle_record(NOW, &record).unwrap()
    };
    assert_matches!([next(), next()], [Reply::Pending, Reply::Offer { .. }]);
}

#[test]
fn a_ban_follows_an_account_to_a_new_key_until_it_is_lifted() {
    let mut rig = Rig::new();
    let banned = rig.bob.player();
    rig.try_joining(rig.door.invite.clone(), None).unwrap();
    rig.door.revoke(rig.bob.player(), true);
    rig.bob = Identity::generate(&mut rig.rng);
    rig.door.unban(rig.bob.player());
    assert_eq!(rig.try_joining(rig.door.invite.clone(), None), Err(Refusal::Denied));
    rig.door.unban(banned);
    assert_matches!(rig.try_joining(rig.door.invite.clone(), None), Ok(_));
}

#[test]
fn stale_and_foreign_records_are_ignored() {
    let mut rig = Rig::new();
    let (applicant, mut join) = rig.apply(rig.door.invite.clone(), None);
    for now in [NOW + LIFETIME, NOW - LIFETIME - 1] {
        assert_eq!(
            rig.door.handle_record(now, &from_account(&join), &mut rig.rng),
            Err(Rejected::Expired)
        );
    }
    rig.reply_to(&join).unwrap();
    rig.door.handle_timeout(NOW + 2 * LIFETIME);
    assert_eq!(rig.door.poll_output(), Some(DoorOutput::Remove(applicant.inbox())));
    join[0] = 2;
    assert_eq!(rig.reply_to(&join), Err(Rejected::Version(2)));
}

#[test]
fn a_flood_of_bad_joins_does_not_keep_a_friend_out() {
    let mut rig = Rig::new();
    let (good, bad) = (rig.door.invite.clone(), Invite { epoch: 9, ..rig.door.invite.clone() });
    for _ in 0..MAX_PER_PLAYER {
        rig.try_joining(good.clone(), None).unwrap();
    }
    assert_eq!(rig.try_joining(good.clone(), None), Err(Refusal::Busy));
    for _ in 1..MAX_REFUSED {
        assert_eq!(rig.try_joining(bad.clone(), None), Err(Refusal::InviteInvalid));
    }
    let (_, join) = rig.apply(bad, None);
    assert_eq!(rig.reply_to(&join), Err(Rejected::Flood));
    rig.bob = Identity::generate(&mut rig.rng);
    assert!(rig.try_joining(good, None).is_ok());
}

#[test]
fn a_room_takes_512_knocks_and_then_only_its_members() {
    let mut rig = Rig::new();
    let invite = rig.door.invite.clone();
    // Real knocks cost two key exchanges each.
    rig.door.attempts.extend((0..511_u16).map(|number| {
        let visit = Visit {
            name: grant().name,
            player: PlayerId([0; 16]),
            account: None,
            capability: Some(invite.secret),
            stage: Stage::Over,
            forget_at: NOW + 2 * LIFETIME,
        };
        (Attempt(number.to_le_bytes().into()), visit)
    }));
    let rejoin = rig.try_joining(invite.clone(), None).unwrap();
    assert_eq!(rig.try_joining(invite.clone(), None), Err(Refusal::Busy));
    assert_eq!(rig.try_joining(invite, Some(rejoin)), Ok(rejoin));
}

#[test]
fn a_sealed_record_holds_12_kib() {
    let mut rig = Rig::new();
    let mut seal = |padding| {
        let label = Label { kind: Kind::Join, key: vec![0; padding], epoch: 0 };
        Envelope::seal(label, rig.door.master, NOW, &(), &mut rig.rng)
    };
    let padding = 12 * 1024 - (seal(1000).len() - 1000);
    let parsed = [padding, padding + 1].map(seal).map(|it| (it.len(), Envelope::parse(&it).err()));
    assert_eq!(parsed, [(12_288, None), (12_289, Some(Rejected::Malformed))]);
}

#[test]
fn an_invite_is_sought_in_the_first_16_384_characters() {
    let invite = Rig::new().door.invite.to_link();
    let is_found = |len| format!("{invite:>len$}").parse::<Invite>().is_ok();
    assert_eq!([is_found(16_384), is_found(16_385)], [true, false]);
}

//! What a store holds, and what anyone who has seen an invite can seal.

use std::sync::LazyLock;

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use hkdf::Hkdf;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sha2::Sha256;
use signaling::posters::{Poster, Presence, PublicRoom, public_rooms};
use signaling::store::Record;
use signaling::{Applicant, Door, DoorEvent, DoorOutput, Grant, Identity, Purpose, Rejected};
use vln_protocol::packed::{pack, unpack};
use vln_protocol::{Name, Subnet};

pub(super) static IDENTITY: LazyLock<Identity> = LazyLock::new(|| Identity::generate(&mut rng()));

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(0)
}

pub(super) fn door() -> Door {
    Door::new(IDENTITY.clone(), "https://lan.example/a".parse().unwrap(), &mut rng())
}

fn applicant(door: &Door) -> Applicant {
    Applicant::new(door.invite().clone(), IDENTITY.clone(), None, &mut rng())
}

/// A record's version and label, which the seal covers.
type Header = (u8, (u32, Vec<u8>, u32));

/// Seals any bytes as a join, which our own code would not.
struct Forger {
    cipher: Aes256Gcm,
    header: Header,
}

static FORGER: LazyLock<Forger> = LazyLock::new(|| {
    let (door, mut key) = (door(), [0; 32]);
    Hkdf::<Sha256>::new(None, &door.invite().room.0).expand(&pack(&"vln1/join"), &mut key).unwrap();
    let join = applicant(&door).join(0, "Bob".parse().unwrap(), Purpose::Join, &mut rng());
    Forger { cipher: Aes256Gcm::new(&key.into()), header: parts(&join).0 }
});

fn parts(record: &[u8]) -> (Header, [u8; 12], Vec<u8>) {
    unpack(record).unwrap()
}

impl Forger {
    fn seal(&self, msg: &[u8]) -> Vec<u8> {
        let (nonce, aad) = ([0; 12], &pack(&self.header));
        pack(&(
            &self.header,
            nonce,
            self.cipher.encrypt(&nonce.into(), Payload { msg, aad }).unwrap(),
        ))
    }

    fn open(&self, record: &[u8]) -> Vec<u8> {
        let (header, nonce, sealed) = parts(record);
        self.cipher.decrypt(&nonce.into(), Payload { msg: &sealed, aad: &pack(&header) }).unwrap()
    }
}

/// Takes the input as a record, as what a join's seal holds, and as what that inflates to.
pub(super) fn envelopes(input: &[u8]) {
    let knock = |bytes| door().handle_record(0, &Record { bytes, account: None }, &mut rng());
    let _ = knock(input.into());
    for inside in [input, &compress_to_vec(input, 0)] {
        assert_ne!(knock(FORGER.seal(inside)), Err(Rejected::Seal), "the forger is out of date");
    }
    let door = door();
    let _ = applicant(&door).handle_record(0, input);
    let _ = Poster::<PublicRoom>::read(input, &door.invite().store, &public_rooms(), 0);
    let _ = Poster::<Presence>::read(input, &door.invite().store, &public_rooms(), 0);
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let (mut door, name, address) = (door(), "Bob".parse::<Name>().unwrap(), Subnet::ROOM.host());
    let join = applicant(&door).join(0, name.clone(), Purpose::Join, &mut rng());
    door.handle_record(0, &Record { bytes: join.clone(), account: None }, &mut rng()).unwrap();
    let Some(DoorOutput::Event(DoorEvent::Knocked { attempt, .. })) = door.poll_output() else {
        panic!()
    };
    door.hold(0, &attempt, &mut rng());
    door.offer(
        0,
        &attempt,
        Grant { subnet: Subnet::ROOM, address, name: name.clone(), epoch: 0, stun: Vec::new() },
        "v=0".into(),
        &mut rng(),
    );
    let poster =
        Poster { invite: door.invite().clone(), says: Presence { name, address, settled: true } };
    let replies = std::iter::from_fn(|| door.poll_output()).filter_map(|output| {
        if let DoorOutput::Post(_, record) = output { Some(record) } else { None }
    });
    let inside = [decompress_to_vec(&FORGER.open(&join)).unwrap(), FORGER.open(&join)];
    replies.chain(inside).chain([join, poster.write(&IDENTITY, &public_rooms(), 0)]).collect()
}

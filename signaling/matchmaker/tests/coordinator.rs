//! Real lobbies against the coordinator, on virtual time.

use std::assert_matches;
use std::time::Duration;

use matchmaker::Region::{EuCentral, EuWest, UsEast, UsWest};
use matchmaker::routes::{Route, Sample, choose};
use matchmaker::{
    Caller, Coordinator, Lobby, Manifest, Match, Part, Phase, Place, Region, Request, Stage,
    Trouble,
};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use vln_protocol::PlayerId;

const GUESTS: usize = 6;
const RELAY: Route = Route::Relay(Some(UsEast));

/// Players are `@p0` and so on. Those from `GUESTS` up have no handle, and share an address.
struct World {
    coordinator: Coordinator,
    lobbies: Vec<Lobby>,
    away: Vec<usize>,
    now: Duration,
    rng: ChaCha8Rng,
}

impl World {
    fn new() -> Self {
        let lobbies = (0..16).map(Lobby::new).collect();
        Self {
            coordinator: Coordinator::default(),
            lobbies,
            away: Vec::new(),
            now: Duration::ZERO,
            rng: ChaCha8Rng::seed_from_u64(1),
        }
    }

    fn visit(&mut self, who: usize) {
        let handle = (who < GUESTS).then(|| format!("p{who}").parse().unwrap());
        let caller = Caller {
            account: PlayerId([who as u8; 16]),
            handle,
            origin: Some([203, 0, 113, 9].into()),
        };
        let visit = self.lobbies[who].visit();
        // As when a reply is lost.
        for _ in 0..2 {
            self.coordinator.visit(self.now, caller.clone(), visit.clone(), &mut self.rng);
        }
        self.lobbies[who].handle_reply(self.coordinator.standing(caller.account, visit.session));
    }

    fn settle(&mut self) {
        (0..self.lobbies.len())
            .filter(|who| !self.away.contains(who))
            .collect::<Vec<_>>()
            .repeat(2)
            .into_iter()
            .for_each(|who| self.visit(who));
    }

    fn ask(&mut self, who: usize, request: Request) -> Phase<'_> {
        self.lobbies[who].ask(request);
        self.settle();
        self.phase(who)
    }

    fn find(&mut self, who: usize, region: Region) {
        self.ask(who, Request::Find(Manifest::default(), region));
    }

    /// Everyone who is not away visits each second.
    fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            self.coordinator.tick(self.now, &mut self.rng);
            self.settle();
        }
    }

    fn phase(&self, who: usize) -> Phase<'_> {
        self.lobbies[who].phase()
    }

    fn found(&self, who: usize) -> Option<Match> {
        if let Place::Matched(found) = &self.lobbies[who].standing().place {
            Some(found.clone())
        } else {
            None
        }
    }

    fn opponent(&self, who: usize) -> Option<String> {
        Some(self.found(who)?.opponent?.to_string())
    }

    fn in_match(&mut self, who: usize, request: impl Fn([u8; 16]) -> Request) {
        self.ask(who, request(self.found(who).unwrap().nonce));
    }

    fn probing() -> Self {
        let mut world = Self::new();
        (0..2).for_each(|who| world.find(who, UsEast));
        (0..2).for_each(|who| world.in_match(who, Request::Accept));
        world
    }

    fn report(&mut self, samples: &[Sample]) {
        (0..2).for_each(|who| self.in_match(who, |nonce| Request::Report(nonce, samples.into())));
    }
}

fn sample(route: Route, rtt: f64, jitter: f64, loss: f64) -> Sample {
    Sample { route, count: Some(100), rtt_ms: Some(rtt), jitter_ms: Some(jitter), loss: Some(loss) }
}

const QUEUED: Phase = Phase::Waiting(&Place::Queued);

#[test]
fn fault_two_waiting_players_widen_into_a_match_with_nobody_else_joining() {
    for (region, seconds) in [(UsEast, 10), (EuWest, 30)] {
        let mut world = World::new();
        world.find(0, UsWest);
        world.wait(3);
        world.find(1, region);
        world.wait(seconds - 1);
        assert_eq!(world.phase(0), QUEUED, "both tickets must allow it");
        world.now += Duration::from_secs(1);
        world.coordinator.tick(world.now, &mut world.rng);
        let standing = world.coordinator.standing(PlayerId([0; 16]), 0).unwrap();
        assert_matches!(standing.place, Place::Matched(_));
    }
}

#[test]
fn the_oldest_ticket_takes_the_nearest_partner_of_its_own_manifest() {
    let mut world = World::new();
    world.ask(5, Request::Find(Manifest { rules: "other".into(), ..Manifest::default() }, UsWest));
    world.find(0, UsWest);
    world.find(1, EuCentral);
    world.wait(29);
    world.find(2, UsWest);
    assert_eq!([0, 1, 5].map(|who| world.opponent(who)), [Some("@p2".into()), None, None]);
    world.find(1, EuCentral);
    world.wait(60);
    assert_eq!([world.phase(1), world.phase(5)], [QUEUED; 2]);
}

#[test]
fn fault_a_proposal_can_be_declined_and_times_out() {
    let mut world = World::new();
    (0..2).for_each(|who| world.find(who, UsEast));
    assert_matches!(world.phase(0), Phase::Matched(_));
    assert_eq!(world.ask(1, Request::Leave), Phase::Idle);
    assert_eq!(
        (world.phase(0), world.lobbies[0].standing().trouble),
        (QUEUED, Some(Trouble::Declined))
    );

    world.find(2, UsEast);
    world.in_match(0, Request::Accept);
    world.find(3, EuWest);
    world.wait(15);
    assert_eq!(world.phase(2), Phase::Error(Trouble::TooSlow));
    assert_eq!(world.opponent(0).as_deref(), Some("@p3"), "it kept its age");
}

#[test]
fn fault_the_ceilings_stop_a_match_on_any_route() {
    for (rtt, jitter, loss) in [(251.0, 0.0, 0.0), (9.0, 51.0, 0.0), (9.0, 0.0, 0.16)] {
        let mut world = World::probing();
        world.report(&[Route::Direct, RELAY].map(|route| sample(route, rtt, jitter, loss)));
        assert_eq!(world.lobbies[1].standing().trouble, Some(Trouble::NoRoute));
        world.wait(29);
        assert_eq!([world.phase(0), world.phase(1)], [QUEUED; 2]);
    }
}

#[test]
fn fault_a_missing_or_malformed_sample_never_wins() {
    let good = [sample(Route::Direct, 9.0, 0.0, 0.0), sample(RELAY, 200.0, 9.0, 0.1)];
    let json = serde_json::to_string(&good).unwrap();
    for (from, to) in [
        ("9.0", "null"),
        ("\"rtt_ms\":9.0,", ""),
        ("9.0", "-1"),
        ("100", "2"),
        ("100", "10001"),
        ("0.0}", "null}"),
    ] {
        let bad: Vec<Sample> = serde_json::from_str(&json.replacen(from, to, 1)).unwrap();
        assert_eq!([choose([&good, &bad]), choose([&bad, &good])], [Some(RELAY); 2], "{to}");
    }
    assert_eq!(choose([&good, &[sample(Route::Direct, f64::NAN, 0.0, 0.0)]]), None);
    assert_eq!(choose([&good[..1], &good[1..]]), None);
}

#[test]
fn a_healthy_direct_path_comes_first_and_then_the_best_relay() {
    let far = Route::Relay(Some(EuWest));
    let with = |direct| {
        let report = [direct, sample(RELAY, 20.0, 0.0, 0.04), sample(far, 50.0, 2.0, 0.0)];
        (choose([&report; 2].map(|report| &report[..])), choose([&report[..1]; 2]))
    };
    assert_eq!(
        with(sample(Route::Direct, 120.0, 25.0, 0.05)),
        (Some(Route::Direct), Some(Route::Direct))
    );
    assert_eq!(with(sample(Route::Direct, 9.0, 0.0, 0.06)), (Some(far), Some(Route::Direct)));
}

#[test]
fn signals_and_reports_count_only_in_their_own_match() {
    let mut world = World::new();
    (0..4).for_each(|who| world.find(who, UsEast));
    world.in_match(0, |nonce| Request::Signal(nonce, "early".into()));
    (0..4).for_each(|who| world.in_match(who, Request::Accept));
    let nonce = world.found(0).unwrap().nonce;
    for who in [0, 2, 4] {
        world.ask(who, Request::Signal(nonce, format!("from {who}")));
        world.ask(who, Request::Report(nonce, Vec::new()));
    }
    assert_eq!(
        [0, 1, 2, 3].map(|who| world.found(who).unwrap().signals.concat()),
        ["", "from 0", "", ""]
    );
    assert_eq!(world.found(3).unwrap().ready, [false; 2]);
    world.ask(0, Request::Signal(nonce, "x".repeat(16 * 1024)));
    assert_eq!(world.lobbies[0].standing().trouble, Some(Trouble::TooLarge));
}

#[test]
fn a_match_outlasts_the_grace_only_in_the_lobby_and_a_rematch_needs_both() {
    let mut world = World::probing();
    world.report(&[sample(RELAY, 50.0, 0.0, 0.0)]);
    let first = world.found(0).unwrap();
    assert_eq!((first.stage, world.phase(0)), (Stage::Routed(RELAY), Phase::Connecting(&first)));
    // The match changes between its route and its link, and no reply need follow.
    world.in_match(1, |nonce| Request::Signal(nonce, "an invite".into()));
    world.lobbies[0].handle_linked(first.clone());
    assert!(world.lobbies[0].can_rematch());
    world.in_match(0, Request::Rematch);
    assert_eq!(world.found(0).unwrap().nonce, first.nonce);
    world.away.push(1);
    world.wait(14);
    world.away.clear();
    world.in_match(1, Request::Rematch);
    assert_matches!(
        world.phase(0),
        Phase::Playing(second) if second.nonce != first.nonce && second.stage == first.stage
    );

    world.away.push(1);
    world.wait(15);
    assert_eq!(world.lobbies[0].standing().trouble, Some(Trouble::Left));
    assert!(matches!(world.phase(0), Phase::Playing(_)) && !world.lobbies[0].can_rematch());
}

#[test]
fn a_silent_ticket_is_offered_to_nobody_and_lapses() {
    for (silence, kept) in [(44, true), (45, false)] {
        let mut world = World::new();
        world.find(0, UsEast);
        world.away.push(0);
        world.wait(silence);
        world.find(1, UsEast);
        assert_eq!(world.phase(1), QUEUED);
        world.away.clear();
        world.settle();
        assert_eq!(world.found(0).is_some(), kept);
        assert_eq!(world.phase(0) == Phase::Error(Trouble::Away), !kept);
    }
}

#[test]
fn a_second_session_replaces_the_first_and_is_never_its_opponent() {
    let mut world = World::new();
    world.find(0, UsEast);
    let first = std::mem::replace(&mut world.lobbies[0], Lobby::new(99));
    world.find(0, UsEast);
    assert_eq!(world.phase(0), QUEUED);
    world.lobbies[0] = first;
    assert_eq!(world.ask(0, Request::Leave), Phase::Error(Trouble::Replaced));
}

#[test]
fn guests_meet_by_code_with_few_tries_and_cannot_queue() {
    let (mut world, manifest) = (World::new(), Manifest::default);
    assert_eq!(world.ask(GUESTS, Request::Find(manifest(), UsEast)), Phase::Error(Trouble::Guest));
    assert_eq!(
        world.ask(GUESTS, Request::Challenge("p0".parse().unwrap(), manifest())),
        Phase::Error(Trouble::Guest)
    );
    let Phase::Waiting(Place::Hosting(code)) = world.ask(GUESTS, Request::Create(manifest()))
    else {
        panic!()
    };
    let (code, wrong) = (code.clone(), Request::Join("2222-2222".parse().unwrap(), manifest()));
    let other = Manifest { build: "2".into(), content: "2".into(), ..manifest() };
    assert_eq!(
        world.ask(7, Request::Join(code.clone(), other)),
        Phase::Error(Trouble::Differs(Part::Build))
    );
    let right = Request::Join(code, manifest());
    for who in 7..13 {
        (0..5).for_each(|_| {
            assert_eq!(world.ask(who, wrong.clone()), Phase::Error(Trouble::NoSuchRoom))
        });
        assert_eq!(world.ask(who, right.clone()), Phase::Error(Trouble::TooManyTries));
    }
    assert_eq!(world.ask(15, right.clone()), Phase::Error(Trouble::TooManyTries));
    world.wait(60);
    assert_matches!(world.ask(7, right.clone()), Phase::Matched(_));
    assert_eq!(world.ask(8, right), Phase::Error(Trouble::NoSuchRoom));
}

#[test]
fn a_challenge_is_private_and_waits_until_it_expires() {
    let (mut world, handle) = (World::new(), |text: &str| text.parse().unwrap());
    world.away.push(1);
    for who in [0, 2, 3] {
        world.ask(who, Request::Challenge(handle("@P1"), Manifest::default()));
    }
    world.wait(59);
    world.away.clear();
    let accept = Request::AcceptChallenge(handle("p0"), Manifest::default());
    assert_eq!(world.ask(4, accept.clone()), Phase::Error(Trouble::NoSuchChallenge));
    assert_eq!([1, 4].map(|who| world.lobbies[who].standing().challengers.len()), [3, 0]);
    world.ask(1, Request::DeclineChallenge(handle("p2")));
    world.ask(1, accept);
    world.wait(1);
    assert_eq!(world.opponent(0).as_deref(), Some("@p1"));
    assert_eq!(
        [world.phase(2), world.phase(3)],
        [Trouble::Declined, Trouble::Unanswered].map(Phase::Error)
    );
}

/// The first visit of a player who has no lobby.
fn arrive(world: &mut World, who: u32, requests: Vec<Request>) -> Result<Option<Trouble>, Trouble> {
    let account = PlayerId(u128::from(who).to_le_bytes());
    let caller = Caller { account, handle: format!("p{who}").parse().ok(), origin: None };
    let visit = matchmaker::Visit { session: 1, seen: 0, after: 0, requests };
    world.coordinator.visit(world.now, caller, visit, &mut world.rng);
    world.coordinator.standing(account, 1).map(|standing| standing.trouble)
}

#[test]
fn the_matchmaker_holds_30_000_players() {
    let world = &mut World::new();
    (0..30_000).for_each(|who| assert_eq!(arrive(world, who, Vec::new()), Ok(None)));
    assert_eq!(arrive(world, 30_000, Vec::new()), Err(Trouble::Full));
}

#[test]
fn a_handle_has_32_characters_and_16_challengers() {
    let handle = |len| "x".repeat(len).parse::<matchmaker::Handle>();
    assert_eq!(handle(33), Err(matchmaker::BadHandle));
    let challenge = Request::Challenge(handle(32).unwrap(), Manifest::default());
    let world = &mut World::new();
    (0..16).for_each(|who| assert_eq!(arrive(world, who, vec![challenge.clone()]), Ok(None)));
    assert_eq!(arrive(world, 16, vec![challenge]), Ok(Some(Trouble::Full)));
}

#[test]
fn a_part_of_a_manifest_holds_128_bytes() {
    for (len, trouble) in [(128, None), (129, Some(Trouble::TooLarge))] {
        let create = Request::Create(Manifest { rules: "x".repeat(len), ..Manifest::default() });
        assert_eq!(arrive(&mut World::new(), 0, vec![create]), Ok(trouble));
    }
}

#[test]
fn a_stage_takes_8_signals_of_16_kib_in_all_or_2_kib_once_routed() {
    for (is_routed, lens) in [(false, &[0; 8][..]), (false, &[8192; 2]), (true, &[1024; 2])] {
        let mut world = World::probing();
        if is_routed {
            world.report(&[sample(RELAY, 50.0, 0.0, 0.0)]);
        }
        for len in lens.iter().chain(&[1]) {
            world.in_match(0, |nonce| Request::Signal(nonce, "x".repeat(*len)));
        }
        assert_eq!(world.lobbies[0].standing().trouble, Some(Trouble::TooLarge));
        assert_eq!(world.found(1).unwrap().signals.len(), lens.len());
    }
}

#[test]
fn a_code_lasts_ten_minutes_and_probing_30_seconds() {
    let mut hosting = World::new();
    hosting.lobbies.truncate(1);
    hosting.ask(0, Request::Create(Manifest::default()));
    for (mut world, seconds, trouble) in
        [(hosting, 600, Trouble::Unanswered), (World::probing(), 30, Trouble::NoRoute)]
    {
        world.wait(seconds - 1);
        assert_eq!(world.lobbies[0].standing().trouble, None);
        world.wait(1);
        assert_eq!(world.lobbies[0].standing().trouble, Some(trouble));
    }
}

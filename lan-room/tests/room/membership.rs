use std::assert_matches;

use actix::Actor;
use lan_room::actor::{Admit, Plug, Remove, Router};
use vln_protocol::ToWire;
use vln_protocol::actor::Probe;
use vln_protocol::local::HostQuery;

use super::*;

#[test]
fn capacity_counts_the_host_and_those_still_connecting() {
    let mut rig = Rig::host(Rules { capacity: 3, ..Rules::default() });
    let bob = rig.admit(2, "Bob").unwrap();
    rig.admit(3, "Carol").unwrap();
    assert_eq!(rig.admit(4, "Dev"), Err(Refusal::Full));
    assert_eq!(rig.room.status().members.len(), 1, "a member is listed once connected");
    rig.event(bob.link, WireEvent::Closed(Ending::NoPath));
    assert_eq!(rig.admit(4, "Dev").unwrap().address.to_string(), "10.77.0.4");
}

#[test]
fn a_player_keeps_the_address_under_a_new_epoch() {
    let mut rig = Rig::host(Rules { capacity: 2, ..Rules::default() });
    let (first, second) = (rig.admit(2, "Bob").unwrap(), rig.admit(2, "Bob").unwrap());
    assert_eq!((second.address, &second.name), (first.address, &first.name));
    assert!(second.epoch > first.epoch);
    assert_eq!(rig.room.poll_output(), Some(Output::Close(first.link, Goodbye::Replaced)));
}

#[test]
fn addresses_are_reused_only_when_none_is_new() {
    let mut rig = Rig::host(Rules { capacity: 999, ..Rules::default() });
    let links: Vec<_> = (0..253).map(|player| rig.admit(player, "x").unwrap().link).collect();
    assert_eq!(rig.admit(253, "x"), Err(Refusal::Full));
    rig.event(links[7], WireEvent::Closed(Ending::Lost));
    assert_eq!(rig.admit(253, "x").unwrap().address.to_string(), "10.77.0.9");
}

#[test]
fn names_are_unique_and_resolve_both_ways() {
    let mut rig = Rig::host(Rules::default());
    for (player, asked, given) in
        [(2, "ALICE", "ALICE-2"), (3, "Host", "Host-2"), (4, "Юля", "Юля")]
    {
        let admission = rig.admit(player, asked).unwrap();
        assert_eq!(admission.name.as_str(), given);
        rig.connect(admission.link);
    }
    let game = rig.process();
    let mut find = |query| {
        rig.control(game, Control::Find { request: 1, query });
        let Frame::Control(Control::Found { host, .. }) = rig.frames(game).remove(0) else {
            panic!()
        };
        host.map_or(String::new(), |host| format!("{} {}", host.name, host.address))
    };
    for (name, found) in [
        ("host.vlan", "alice.vlan 10.77.0.1"),
        ("Alice-2.VLAN.", "alice-2.vlan 10.77.0.2"),
        ("юля", "player--4.vlan 10.77.0.4"),
        ("player--4.vlan", "player--4.vlan 10.77.0.4"),
        ("alice.2", ""),
    ] {
        assert_eq!(find(HostQuery::Name(name.into())), found);
    }
    assert_eq!(find(HostQuery::Address([10, 77, 0, 3].into())), "host-2.vlan 10.77.0.3");
}

#[test]
fn a_friend_sees_other_friends_through_the_host() {
    let mut host = Rig::host(Rules::default());
    let (bob, carol) = (host.friend(2), host.friend(3));
    host.event(carol, WireEvent::Healthy { route: Route::Relayed, rtt: Duration::from_millis(50) });
    let (mut rig, link) = Rig::joined();
    let mut view = |host: &mut Rig| {
        host.frames(bob).into_iter().for_each(|frame| rig.event(link, WireEvent::Frame(frame)));
        rig.room.status().members.iter().map(|m| (m.route, m.rtt_ms)).collect::<Vec<_>>()
    };
    assert_eq!(
        view(&mut host),
        [(Route::Direct, 20.0), (Route::Local, 0.0), (Route::Relayed, 70.0)]
    );
    host.event(carol, WireEvent::Closed(Ending::Lost));
    assert_eq!(view(&mut host).len(), 2);
}

#[test]
fn the_actor_closes_the_link_of_a_banned_friend() {
    actix::System::new().block_on(async {
        let (notices, mut heard) = Probe::<Notice>::start();
        let (wire, mut sent) = Probe::<ToWire>::start();
        let router = Router::new(Rig::host(Rules::default()).room, notices).start();
        let (player, name) = (PlayerId([2; 16]), "Bob".parse::<Name>().unwrap());
        let admission = router.send(Admit(player, name.clone())).await.unwrap().unwrap();
        router.do_send(Plug(admission.link, wire));
        let removed = router.send(Remove { name: "bob".parse().unwrap(), ban: true }).await;
        assert_eq!(removed.unwrap(), Ok(player));
        assert_eq!(sent.recv().await, Some(ToWire::Close(Goodbye::Removed)));
        assert_matches!(heard.recv().await, Some(Notice::Left { .. }));
        assert_eq!(router.send(Admit(player, name)).await.unwrap(), Err(Refusal::Banned));
    });
}

#[test]
fn a_card_reaches_the_others_and_any_game_makes_a_friend_ready() {
    let (mut rig, host) = Rig::joined();
    let card = Card { game: "Doom".parse().ok(), ..Card::default() };
    rig.room.set_card(card.clone());
    rig.process();
    rig.skip_to_deadline();
    let Some(Frame::Member(told)) = rig.frames(host).pop() else { panic!() };
    assert_eq!(told.card, Card { ready: true, ..card });
}

#[test]
fn details_show_each_programs_sockets_and_what_waits_for_each_peer() {
    let (mut rig, server, friend) = Rig::serving();
    rig.dial(friend, server, 1);
    (0..8).for_each(|_| rig.stream(server, 2, data(16_384)));
    rig.event(friend, WireEvent::Loss(25));
    let Details { links, processes } = rig.room.details();
    assert_eq!((links[0].loss_percent, links[0].buffered_bytes), (2.5, 8 * 16_384));
    let sockets: Vec<_> = processes[0].sockets.iter().map(|it| (it.local, it.remote)).collect();
    assert_eq!(sockets, [(at("0.0.0.0:80"), None), (at("10.77.0.1:80"), Some(at("10.77.0.2:9")))]);
}

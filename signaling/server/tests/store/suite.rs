//! What every mailbox, and every directory, must do.

use std::time::Duration;

use signaling::store::{Cursor, Directory, Mailbox, Topic};

fn topic() -> Topic {
    Topic(format!("vln-test-{}", rand::random::<u64>()))
}

async fn watch_for(mailbox: &dyn Mailbox, topic: &Topic, cursor: &mut Cursor, wanted: &[u8]) {
    for _ in 0..5 {
        let records;
        (records, *cursor) = mailbox.watch(topic, *cursor).await.unwrap();
        assert!(records.iter().all(|record| record.bytes != b"elsewhere"));
        if records.iter().any(|record| record.bytes == wanted) {
            return;
        }
    }
    panic!("the record never came");
}

pub(crate) async fn mailbox(alice: &dyn Mailbox, bob: &dyn Mailbox) {
    let (inbox, other, mut cursor) = (topic(), topic(), Cursor::default());
    assert!(alice.now().await.unwrap().abs_diff(bob.now().await.unwrap()) <= 2);
    alice.remove(&inbox).await.unwrap();
    alice.subscribe(&inbox).await.unwrap();
    tokio::time::sleep(Duration::from_millis(300)).await;

    let every_byte: Vec<u8> = (0..=255).cycle().take(1200).collect();
    bob.post(&other, b"elsewhere").await.unwrap();
    bob.post(&inbox, &every_byte).await.unwrap();
    watch_for(alice, &inbox, &mut cursor, &every_byte).await;

    // A watch that is under way must survive the move to a new connection.
    let later = async {
        alice.reconnect().await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        bob.post(&inbox, b"second").await.unwrap();
    };
    tokio::join!(watch_for(alice, &inbox, &mut cursor, b"second"), later);
    bob.remove(&inbox).await.unwrap();
    alice.unsubscribe(&inbox).await;
}

pub(crate) async fn directory(alice: &dyn Directory, bob: &dyn Directory) {
    let topic = topic();
    let list = async |fresh| bob.list(&topic, Duration::from_secs(fresh)).await.unwrap();
    assert!(list(45).await.is_empty());
    for (player, entry) in [(alice, b"a1"), (bob, b"b1"), (alice, b"a2")] {
        player.advertise(&topic, entry).await.unwrap();
    }
    assert_eq!(list(45).await, [b"a2", b"b1"]);
    alice.withdraw(&topic).await.unwrap();
    assert_eq!(list(45).await, [b"b1"]);
    tokio::time::sleep(Duration::from_millis(2100)).await;
    assert!(list(0).await.is_empty());
}

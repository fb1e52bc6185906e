use lan_room::ModerationError;
use signaling::Refusal;
use signaling::store::StoreError;
use vln_protocol::Ending;

/// Each displays as a sentence for the player.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot listen for players: {0}.")]
    Listen(std::io::Error),
    #[error("Cannot use the room's server: {0}.")]
    Store(StoreError),
    #[error("Cannot use the room's server to send your answer to the host: {0}.")]
    AnswerNotSent(StoreError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("Host did not answer. The room may have ended.")]
    NoAnswer,
    #[error(
        "Hiding your address (--relay-only) needs the relay of a `vlan serve` server, and this room has none. To connect directly, turn off \"Hide my address\" on the page, or give --show-address."
    )]
    NoRelay,
    #[error("Cannot connect: {0}.")]
    Link(peer_link::connection::Error),
    #[error("{}", crate::words::ending(*.0))]
    Ended(Ending),
    #[error("You are no longer in the room.")]
    Gone,
    #[error("Only the host can do that.")]
    NotHost,
    #[error("Only a public room has approval. In a private one, the invite is the approval.")]
    NotPublic,
    #[error("Nostr relays carry private rooms only. Use a server, with --signal.")]
    NoDirectory,
    #[error(
        "This server shows your e-mail address to anyone who looks at its lists. Accept that (--show-email) to go on."
    )]
    EmailShown,
    #[error("Cannot link to that player, because {0}.")]
    NotMet(lan_room::Refusal),
    #[error(transparent)]
    Moderation(#[from] ModerationError),
    #[error(
        "The room is closing, or {} programs are already running in it.",
        lan_room::MAX_PROCESSES
    )]
    NoPlace,
    #[cfg(target_family = "wasm")]
    #[error(
        "This room is found through Nostr relays, which a page cannot use. Join it with the vlan program, or ask the host to use a server (--signal)."
    )]
    NeedsProgram,
}

// These are no `source`, since each sentence already says all, and a report would repeat it.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<peer_link::connection::Error> for Error {
    fn from(error: peer_link::connection::Error) -> Self {
        Self::Link(error)
    }
}

impl From<actix::MailboxError> for Error {
    fn from(_: actix::MailboxError) -> Self {
        Self::Gone
    }
}

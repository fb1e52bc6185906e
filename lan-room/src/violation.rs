/// A rule that the far end of a link broke. The link is closed for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("it used a source address that is not its own")]
    ForgedSource,
    #[error("it addressed something outside the room")]
    Destination,
    #[error("it opened a stream under an id that is not its to use")]
    StreamId,
    #[error("it used a stream that does not exist")]
    UnknownStream,
    #[error("it sent a frame that the stream's state does not allow")]
    StreamState,
    #[error("it sent more than its credit")]
    Credit,
    #[error("it kept opening streams, binding ports or broadcasting past the limit")]
    Flood,
    #[error("it sent a frame that is not its to send")]
    UnexpectedFrame,
}

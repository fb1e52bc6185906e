//! The sizes and counts that both ends of a link rely on.

/// The largest frame payload between members, and the largest DATA payload anywhere.
pub const MAX_PAYLOAD: usize = 16 * 1024;

/// The smallest payload limit that a peer may ask for: a datagram piece must still fit.
pub const MIN_PAYLOAD: usize = 2 * 1024;

/// Unread bytes that one socket may hold.
pub const SOCKET_WINDOW: u32 = 256 * 1024;

/// Unread bytes that one peer may have outstanding, across all of a member's processes.
pub const PEER_WINDOW: u32 = 1024 * 1024;

/// The window that every stream keeps, however full its peer's other streams are.
pub const MIN_WINDOW: u32 = 4 * 1024;

/// Simultaneous streams on one link between members.
pub const PEER_STREAMS: u16 = 64;

/// Simultaneous sockets in one process.
pub const PROCESS_SOCKETS: usize = 1024;

/// Activities reported for one member.
pub const MAX_ACTIVITIES: usize = 12;

/// The largest datagram, as in UDP over IPv4.
pub const MAX_DATAGRAM: usize = 65_507;

/// Datagram bytes in one piece. With our headers and SCTP's, it fits one 1,191-byte packet.
pub const PIECE: usize = 1_100;

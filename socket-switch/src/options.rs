use std::ops::{Index, IndexMut};
use std::time::Duration;

use vln_protocol::local::Sharing;

/// A socket option. Switches are 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    NonBlocking,
    ReuseAddress,
    ExclusiveAddress,
    Broadcast,
    UrgentInline,
    /// With `LingerSeconds` at zero, closing resets the connection.
    Linger,
    LingerSeconds,
    /// Bounds a datagram socket's queue. Streams follow their credit.
    ReceiveBuffer,
    /// Milliseconds; zero waits for ever.
    ReceiveTimeout,
    SendTimeout,
    /// Whether this socket hears its own member's multicast.
    MulticastLoop,
    /// Zero keeps multicast on this member. The room is one hop.
    MulticastTtl,
    PacketType,
    /// With `Filtering`, the only IPX packet type that the socket hears.
    FilterType,
    Filtering,
    ReceiveBroadcast,
    ExtendedAddress,
    // The rest only read back. A room has one adapter and one hop, never delays small sends,
    // and watches its links whatever a socket asks.
    SendBuffer,
    KeepAlive,
    NoDelay,
    DontRoute,
    DontFragment,
    Debug,
    Ttl,
    TypeOfService,
    MulticastInterface,
}

/// The value of every [`Setting`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options([u32; Setting::MulticastInterface as usize + 1]);

impl Default for Options {
    fn default() -> Self {
        let mut options = Self([0; _]);
        options[Setting::ReceiveBuffer] = 64 * 1024;
        options[Setting::SendBuffer] = 64 * 1024;
        options[Setting::MulticastLoop] = 1;
        options[Setting::MulticastTtl] = 1;
        options[Setting::ReceiveBroadcast] = 1;
        options[Setting::Ttl] = 128;
        options
    }
}

impl Options {
    pub fn is_on(&self, setting: Setting) -> bool {
        self[setting] != 0
    }

    pub(crate) fn timeout(&self, setting: Setting) -> Option<Duration> {
        self.is_on(setting).then(|| Duration::from_millis(self[setting].into()))
    }

    pub(crate) fn sharing(&self) -> Sharing {
        match (self.is_on(Setting::ExclusiveAddress), self.is_on(Setting::ReuseAddress)) {
            (true, _) => Sharing::Exclusive,
            (false, true) => Sharing::Reuse,
            (false, false) => Sharing::Default,
        }
    }

    pub(crate) fn closes_abortively(&self) -> bool {
        self.is_on(Setting::Linger) && self[Setting::LingerSeconds] == 0
    }
}

impl Index<Setting> for Options {
    type Output = u32;

    fn index(&self, setting: Setting) -> &u32 {
        &self.0[setting as usize]
    }
}

impl IndexMut<Setting> for Options {
    fn index_mut(&mut self, setting: Setting) -> &mut u32 {
        &mut self.0[setting as usize]
    }
}

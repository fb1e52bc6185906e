//! Which way a match's packets go.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Region;

/// A direct path within these is taken, whatever the relays offer.
pub const HEALTHY: Bounds = Bounds { rtt_ms: 120.0, jitter_ms: 25.0, loss: 0.05 };

/// No route beyond these is ever taken. Delay and prediction hide ten frames, or 167 ms, each way.
pub const CEILINGS: Bounds = Bounds { rtt_ms: 250.0, jitter_ms: 50.0, loss: 0.15 };

const PLAUSIBLE: Bounds = Bounds { rtt_ms: 2000.0, jitter_ms: 1000.0, loss: 1.0 };

/// The direct path, each region's relay, and a relay that names no region.
pub const MAX_ROUTES: usize = Region::ALL.len() + 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Direct,
    Relay(Option<Region>),
}

/// One player's measure of a route, from end to end, so that it holds both of a relay's legs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub route: Route,
    pub count: Option<u32>,
    pub rtt_ms: Option<f64>,
    /// The mean difference between one round trip and the next.
    pub jitter_ms: Option<f64>,
    /// Of the packets that the other player sent, from 0 to 1.
    pub loss: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub rtt_ms: f64,
    pub jitter_ms: f64,
    pub loss: f64,
}

/// A healthy direct path, or else the best relay, or else a direct path under the ceilings.
pub fn choose(reports: [&[Sample]; 2]) -> Option<Route> {
    let rank = |route: Route| {
        let [ours, theirs] =
            reports.map(|report| report.iter().find(|sample| sample.route == route)?.figures());
        let (ours, theirs) = (ours?, theirs?);
        let both_within = |bounds: Bounds| bounds.hold(ours) && bounds.hold(theirs);
        let preference = match route {
            Route::Direct if both_within(HEALTHY) => 0,
            Route::Relay(_) => 1,
            Route::Direct => 2,
        };
        let score = ours.rtt_ms.max(theirs.rtt_ms)
            + 2.0 * (ours.jitter_ms + theirs.jitter_ms)
            + 1000.0 * ours.loss.max(theirs.loss);
        both_within(CEILINGS).then_some((preference, (score * 1000.0) as u64, route))
    };
    reports[0].iter().filter_map(|sample| rank(sample.route)).min().map(|(_, _, route)| route)
}

impl Sample {
    fn figures(&self) -> Option<Bounds> {
        let figures = Bounds { rtt_ms: self.rtt_ms?, jitter_ms: self.jitter_ms?, loss: self.loss? };
        ((3..=10_000).contains(&self.count?) && PLAUSIBLE.hold(figures)).then_some(figures)
    }
}

impl Bounds {
    fn hold(self, figures: Self) -> bool {
        let pairs = [
            (self.rtt_ms, figures.rtt_ms),
            (self.jitter_ms, figures.jitter_ms),
            (self.loss, figures.loss),
        ];
        pairs.iter().all(|(most, figure)| (0.0..=*most).contains(figure))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Direct => f.write_str("direct"),
            Self::Relay(None) => f.write_str("relayed"),
            Self::Relay(Some(region)) => write!(f, "relayed in {region}"),
        }
    }
}

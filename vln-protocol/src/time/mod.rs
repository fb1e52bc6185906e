//! The clock and timers of every actor: tokio's, which tests can pause, or in a browser the page's.

#[cfg(target_family = "wasm")]
mod browser;

#[cfg(target_family = "wasm")]
pub use browser::{Instant, run_due, sleep, timeout};
#[cfg(not(target_family = "wasm"))]
pub use tokio::time::{Instant, sleep, timeout};

//! The signals that end the program in an orderly way, so that a room's members are told.

use std::io;

use futures_util::future::select_all;

/// Completes on Ctrl-C, on a request to terminate, or when the terminal closes.
///
/// The handlers are installed when this returns, before the future is first polled.
#[cfg(unix)]
pub(crate) fn listen_for_shutdown() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    // `nohup` ignores SIGHUP so that the room outlives its terminal. A handler would undo that.
    let inheritable = [SignalKind::hangup(), SignalKind::quit()].into_iter();
    let kinds = inheritable.filter(|kind| !is_ignored(kind.as_raw_value()));
    let kinds = kinds.chain([SignalKind::interrupt(), SignalKind::terminate()]);
    let mut signals = kinds.map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// Completes on Ctrl-C or Ctrl-Break, when the console closes, or when the session ends.
///
/// The handlers are installed when this returns, before the future is first polled.
#[cfg(windows)]
pub(crate) fn listen_for_shutdown() -> io::Result<impl Future<Output = ()>> {
    use futures_util::FutureExt;
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_logoff, ctrl_shutdown};

    // Each listener has a type of its own.
    macro_rules! receive_each {
        ($($listen:ident),+) => {
            [$({
                let mut listener = $listen()?;
                async move { listener.recv().await }.boxed()
            }),+]
        };
    }
    let events = receive_each!(ctrl_c, ctrl_break, ctrl_close, ctrl_logoff, ctrl_shutdown);
    Ok(select_all(events).map(drop))
}

#[cfg(target_os = "linux")]
fn is_ignored(signal: i32) -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign & (1 << (signal - 1)) != 0)
}

#[cfg(all(unix, not(target_os = "linux")))]
fn is_ignored(_: i32) -> bool {
    false
}

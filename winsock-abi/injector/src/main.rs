//! Attaches a Windows process to a member and puts vlan's DLL in it.
//!
//! | Arguments | Does |
//! |---|---|
//! | `run TICKET_FILE PROGRAM [ARGS]` | Starts a program, redirected, and exits with its code |
//! | `attach PID [EVENT]` | Redirects a process that was created suspended |
//! | `lend PID ADDRESS` | Attaches a process that already has the DLL, as a shim |
//! | `code-page` | Prints the number of the system's ANSI code page |

#[cfg(windows)]
mod commands;
#[cfg(windows)]
mod handshake;
#[cfg(windows)]
#[expect(unsafe_code, reason = "only Win32 knows the code page and short names")]
mod loader_path;
#[cfg(windows)]
#[expect(unsafe_code, reason = "another process is reached only through Win32")]
mod target;
#[cfg(windows)]
#[expect(unsafe_code, reason = "Wine's own calls are found by name")]
mod wine;

fn main() {
    #[cfg(windows)]
    std::process::exit(commands::run().unwrap_or_else(|error| {
        eprintln!("vlan: {error:#}");
        winsock_handover::NOT_REDIRECTED.into()
    }));
}

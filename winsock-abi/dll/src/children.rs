//! Redirecting the processes that the game starts.

use std::cell::Cell;
use std::ffi::c_void;
use std::io;
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};

use windows_sys::Win32::Foundation::{CloseHandle, ERROR_DLL_INIT_FAILED, SetLastError};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, DETACHED_PROCESS, PROCESS_INFORMATION, ResumeThread, TerminateProcess,
};
use winsock_handover::{NOT_REDIRECTED, TICKET_VARIABLE};

use crate::attach;
use crate::hooks::Wrapped;

/// Every documented way to start a process ends here.
static CREATE_PROCESS: Wrapped = Wrapped::new(c"CreateProcessInternalW");

type Word = usize;
type CreateProcess = unsafe extern "system" fn(
    Word,
    Word,
    Word,
    Word,
    Word,
    i32,
    u32,
    Word,
    Word,
    Word,
    *mut PROCESS_INFORMATION,
    Word,
) -> i32;

thread_local! {
    #[allow(clippy::missing_const_for_thread_local, reason = "it is const; the lint misreads MinGW's expansion")]
    static STARTING_INJECTOR: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn wrapper() -> (&'static Wrapped, *mut c_void) {
    (&CREATE_PROCESS, create_process as CreateProcess as _)
}

/// Runs the injector itself, unredirected, and says whether it succeeded.
pub(crate) fn run_injector(path: &str, ticket: &str, args: &[String]) -> io::Result<bool> {
    let mut command = Command::new(path);
    command.args(args).env(TICKET_VARIABLE, ticket).creation_flags(DETACHED_PROCESS);
    // An old game's compatibility settings are not meant for the injector.
    command.env_remove("__COMPAT_LAYER");
    STARTING_INJECTOR.set(true);
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status();
    STARTING_INJECTOR.set(false);
    Ok(status?.success())
}

unsafe extern "system" fn create_process(
    token: Word,
    application: Word,
    command_line: Word,
    process_attributes: Word,
    thread_attributes: Word,
    inherit: i32,
    flags: u32,
    environment: Word,
    directory: Word,
    startup: Word,
    info: *mut PROCESS_INFORMATION,
    new_token: Word,
) -> i32 {
    let ours = STARTING_INJECTOR.get();
    let held = if ours { flags } else { flags | CREATE_SUSPENDED };
    // SAFETY: the caller's own arguments go to the function that it meant to call.
    let created = unsafe {
        CREATE_PROCESS.original::<CreateProcess>()(
            token,
            application,
            command_line,
            process_attributes,
            thread_attributes,
            inherit,
            held,
            environment,
            directory,
            startup,
            info,
            new_token,
        )
    };
    if ours || created == 0 {
        return created;
    }
    // SAFETY: the call succeeded, so it has filled this in.
    let child = unsafe { *info };
    let redirected = attach::runtime().is_some_and(|runtime| {
        let args = ["attach".into(), child.dwProcessId.to_string()];
        run_injector(&runtime.injector, &runtime.ticket, &args).unwrap_or(false)
    });
    // SAFETY: the child's handles are open, and its creator has not seen them yet.
    unsafe {
        if !redirected {
            TerminateProcess(child.hProcess, NOT_REDIRECTED.into());
            CloseHandle(child.hThread);
            CloseHandle(child.hProcess);
            SetLastError(ERROR_DLL_INIT_FAILED);
        } else if flags & CREATE_SUSPENDED == 0 {
            ResumeThread(child.hThread);
        }
    }
    redirected.into()
}

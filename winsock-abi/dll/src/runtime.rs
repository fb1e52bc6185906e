//! The process's sockets behind one lock, and the threads that feed them.

use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use socket_switch::CONNECT_TIMEOUT;
use vln_protocol::local::{Control, FrameReader, FrameWriter, Observation};
use vln_protocol::sync::lock;
use vln_protocol::{Frame, Name};
use windows_sys::Win32::Foundation::{HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, TerminateProcess, WaitForMultipleObjectsEx,
};
use windows_sys::Win32::System::WindowsProgramming::GetComputerNameW;
use winsock_abi::{Config, Guest, Process, Width};
use winsock_handover::Handover;

use crate::effects::Effects;
use crate::memory::OwnMemory;
use crate::pipe::{Closed, Pipe};
use crate::win;

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// The exit code of a game that `vlan run` took with it, as a shell reports SIGTERM.
const ENDED: u32 = 143;

pub(crate) struct Runtime {
    /// Never held across a wait.
    shared: Mutex<Shared>,
    /// Held by whoever reads from the member: the pump, once it has started.
    inbound: Mutex<Inbound>,
    origin: Instant,
    pub(crate) injector: String,
    pub(crate) ticket: String,
}

struct Shared {
    process: Process,
    writer: FrameWriter,
    to_member: Pipe,
    effects: Effects,
}

struct Inbound {
    from_member: Pipe,
    reader: FrameReader,
    closed: bool,
}

impl Runtime {
    pub(crate) fn get() -> Option<&'static Self> {
        RUNTIME.get()
    }

    pub(crate) fn start(handover: Handover) -> Result<(), String> {
        let width = if usize::BITS == 32 { Width::Bits32 } else { Width::Bits64 };
        let process = Process::new(Config {
            process_id: std::process::id(),
            computer_name: computer_name(),
            trace: handover.ticket.trace,
            verbose: handover.welcome.verbose,
            ..Config::new(handover.welcome.adapter, width)
        });
        let effects = Effects::new(handover.lifeline.map(Pipe::new).transpose()?);
        let (mut writer, mut to_member) = (FrameWriter::default(), Pipe::new(handover.to_member)?);
        if let Some(program) = program_name()
            && writer
                .push(&Frame::Control(Control::Observed(Observation::Started { program })))
                .is_ok()
        {
            let _ = to_member.write(&writer.take());
        }
        let shared = Shared { process, writer, to_member, effects };
        let inbound = Inbound {
            from_member: Pipe::new(handover.from_member)?,
            reader: FrameReader::default(),
            closed: false,
        };
        let runtime = RUNTIME.get_or_init(|| Self {
            shared: Mutex::new(shared),
            inbound: Mutex::new(inbound),
            #[expect(clippy::disallowed_methods, reason = "this is the shell that passes time in")]
            origin: Instant::now(),
            injector: handover.injector,
            ticket: handover.ticket.to_text(),
        });
        spawn(|| runtime.pump())?;
        spawn(|| runtime.keep_time())?;
        handover
            .lifeline
            .map(Pipe::new)
            .transpose()?
            .map_or(Ok(()), |lifeline| spawn(|| end_with(lifeline)))
    }

    pub(crate) fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    /// Acts on the process, then sends its frames and delivers its effects.
    ///
    /// `None` if the process is exiting and a thread died holding the lock.
    pub(crate) fn run<T>(
        &self,
        act: impl FnOnce(&mut Process, Duration, &mut dyn Guest) -> T,
    ) -> Option<T> {
        let Shared { process, writer, to_member, effects } = &mut *self.lock()?;
        let now = self.now();
        let result = act(process, now, &mut OwnMemory);
        // A failed write needs no handling: the reader finds the member gone.
        if std::iter::from_fn(|| process.poll_frame())
            .filter(|frame| writer.push(frame).is_ok())
            .count()
            > 0
        {
            let _ = to_member.write(&writer.take());
        }
        while let Some(effect) = process.poll_effect() {
            effects.deliver(effect);
        }
        Some(result)
    }

    /// Waits until this thread is woken, an APC has run, or `timeout` has passed.
    pub(crate) fn wait(&self, timeout: Option<Duration>, alertable: bool) -> Option<()> {
        let waker = self.lock()?.effects.waker(win::thread_id())?;
        // No thread starts while a DLL initializes, so a call from one has to read for itself.
        match self.inbound.try_lock() {
            Ok(mut inbound) if !inbound.closed => {
                let is_ready = |read| wait_for(&[read, waker], timeout, false) == WAIT_OBJECT_0;
                if inbound.from_member.start_read().map_or(true, is_ready) {
                    self.read_once(&mut inbound);
                }
            }
            _ => drop(wait_for(&[waker], timeout, alertable)),
        }
        Some(())
    }

    pub(crate) fn end_thread(&self, thread: u64) {
        self.run(|process, now, guest| {
            process.with(now, guest, |marshaler, sockets, guest| {
                marshaler.end_thread(sockets, guest, thread)
            });
        });
        self.lock().into_iter().for_each(|mut shared| shared.effects.end_thread(thread));
    }

    fn pump(&self) {
        let mut inbound = lock(&self.inbound);
        while !inbound.closed {
            self.read_once(&mut inbound);
        }
    }

    fn keep_time(&self) {
        while let Some(next) = self.run(|process, now, guest| {
            process.handle_timeout(now, guest);
            process.poll_timeout().map(|deadline| deadline.saturating_sub(now))
        }) {
            // Waiting calls keep their own deadlines. The only other kind is a connect's, which a
            // sleep no longer than its timeout cannot miss.
            let sleep = next.map_or(CONNECT_TIMEOUT, |next| next.min(CONNECT_TIMEOUT));
            std::thread::sleep(sleep.max(Duration::from_millis(1)));
        }
    }

    fn read_once(&self, inbound: &mut Inbound) {
        let mut read = || {
            inbound.reader.buffer().extend_from_slice(inbound.from_member.read()?);
            let handled = self.run(|process, now, guest| {
                while let Some(frame) = inbound.reader.pop().or(Err(Closed))? {
                    process.handle_frame(now, guest, frame);
                }
                Ok(())
            });
            handled.unwrap_or(Err(Closed))
        };
        if let Err(Closed) = read() {
            inbound.closed = true;
            self.run(|process, now, guest| process.handle_detached(now, guest));
        }
    }

    fn lock(&self) -> Option<MutexGuard<'_, Shared>> {
        match self.shared.try_lock() {
            Ok(shared) => Some(shared),
            Err(_) if win::is_exiting() => None,
            Err(_) => self.shared.lock().ok(),
        }
    }
}

fn end_with(mut lifeline: Pipe) {
    while lifeline.read().is_ok() {}
    // SAFETY: takes no pointers.
    unsafe { TerminateProcess(GetCurrentProcess(), ENDED) };
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), String> {
    let thread = std::thread::Builder::new().stack_size(256 * 1024).spawn(work);
    thread.map(drop).map_err(|error| format!("cannot start a thread: {error}"))
}

fn wait_for(handles: &[HANDLE], timeout: Option<Duration>, alertable: bool) -> u32 {
    // SAFETY: the count is the slice's, and the handles are open.
    unsafe {
        WaitForMultipleObjectsEx(
            handles.len() as u32,
            handles.as_ptr(),
            0,
            win::milliseconds(timeout),
            alertable.into(),
        )
    }
}

fn program_name() -> Option<Name> {
    std::env::current_exe().ok()?.file_name()?.to_str()?.parse().ok()
}

fn computer_name() -> Option<String> {
    let (mut name, mut len) = ([0; 64], 64);
    // SAFETY: the buffer has the stated room.
    (unsafe { GetComputerNameW(name.as_mut_ptr(), &mut len) } != 0)
        .then(|| String::from_utf16_lossy(&name[..len as usize]))
}

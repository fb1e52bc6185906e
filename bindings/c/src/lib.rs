//! The C interface. It only converts: every rule is in the crates beneath.
#![expect(unsafe_code, reason = "this is the C boundary")]
#![expect(clippy::missing_safety_doc, reason = "the head of the header has the rules for all")]

pub mod guest;
pub mod member;
pub mod process;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow};

thread_local! {
    static ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's last call failed, as a sentence for the player. Valid until its next failure.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_error() -> *const c_char {
    ERROR.try_with(|error| error.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Takes NULL too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_free_text(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: it came from `give_text`.
        drop(unsafe { CString::from_raw(text) });
    }
}

/// Gives `failed` for an error or a panic.
fn guard<T>(failed: T, work: impl FnOnce() -> Result<T>) -> T {
    let result =
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("vlan has a bug.")));
    result.unwrap_or_else(|error| {
        let text = CString::new(format!("{error:#}")).unwrap_or_default();
        let _ = ERROR.try_with(|error| error.replace(text));
        failed
    })
}

/// Works on a new thread. In `atexit` and in C++ destructors, the caller's has lost its thread-locals.
fn clean_up(work: impl FnOnce() + Send + 'static) {
    guard((), || {
        std::thread::Builder::new().spawn(work)?.join().map_err(|_| anyhow!("vlan has a bug."))
    });
}

fn give_text(text: String) -> Result<*mut c_char> {
    Ok(CString::new(text)?.into_raw())
}

/// `text` must be null, or a string that outlives `'a`.
unsafe fn optional_text<'a>(text: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: as the caller promises.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.map(|text| text.to_str().context("A string is not UTF-8")).transpose()
}

/// As `optional_text`.
unsafe fn text<'a>(text: *const c_char) -> Result<&'a str> {
    // SAFETY: as the caller promises.
    given(unsafe { optional_text(text) }?)
}

fn given<T>(argument: Option<T>) -> Result<T> {
    argument.context("An argument is NULL.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure() {
        assert!(!guard(false, || panic!("on purpose")));
        ERROR.with_borrow(|error| assert_eq!(error.as_c_str(), c"vlan has a bug."));
    }

    #[test]
    fn the_header_is_current() {
        let (folder, mut header) = (std::path::Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
        let config = cbindgen::Config::from_root_or_default(folder);
        let builder =
            cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs"));
        builder.generate().unwrap().write(&mut header);
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(folder.join("include/vlan.h"), &header).unwrap();
        }
        assert!(
            std::fs::read(folder.join("include/vlan.h")).unwrap() == header,
            "run with UPDATE=1"
        );
    }
}

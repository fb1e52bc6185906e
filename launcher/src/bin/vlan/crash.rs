//! What a panic does. No actor is ever restarted, so carrying on would be a silent hang.

use std::io::Write;

/// `EX_SOFTWARE`
const CODE: i32 = 70;

pub(crate) fn end_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        // Its message could quote anything, a secret included.
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let version = env!("CARGO_PKG_VERSION");
        let _ = writeln!(
            std::io::stderr(),
            "vlan {version} has stopped because of a bug, at {place}. Please report it."
        );
        std::process::exit(CODE);
    }));
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    #[test]
    fn a_panic_on_any_thread_ends_the_program_with_a_message() {
        if env::var_os("CRASH").is_some() {
            super::end_on_panic();
            let _ = std::thread::spawn(|| panic!("a secret")).join();
            return;
        }
        let ended = Command::new(env::current_exe().unwrap())
            .arg("a_panic_on_any")
            .env("CRASH", "1")
            .output()
            .unwrap();
        let said = String::from_utf8(ended.stderr).unwrap();
        assert!(
            ended.status.code() == Some(70)
                && said.contains("because of a bug")
                && !said.contains("secret"),
            "{said}"
        );
    }
}

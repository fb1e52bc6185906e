//! Builds the DLLs and injectors that a release build of `vlan` carries inside it.
//!
//! Debug builds, and machines without a Windows target, get none: everything but `vlan run` and
//! `vlan shim` still works, and those two say what is missing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGETS: [(u32, &str); 2] = [(32, "i686-pc-windows-gnu"), (64, "x86_64-pc-windows-gnu")];

const SOURCES: [&str; 5] =
    ["Cargo.lock", "Cargo.toml", "socket-switch/src", "vln-protocol/src", "winsock-abi"];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(variable("OUT_DIR"));
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("..");
    let mut parts = String::new();
    if variable("PROFILE") == "release"
        && env::var_os("CARGO_FEATURE_CLI").is_some()
        && workspace.join("winsock-abi").is_dir()
    {
        let sysroot = Command::new(variable("RUSTC")).arg("--print=sysroot").output()?.stdout;
        let installed = Path::new(String::from_utf8_lossy(&sysroot).trim()).join("lib/rustlib");
        for path in SOURCES.map(|source| workspace.join(source)).iter().chain([&installed]) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        for (bits, target) in
            TARGETS.into_iter().filter(|(_, target)| installed.join(target).is_dir())
        {
            let built = build(&workspace, target, &out)?;
            let (dll, injector) = (built.join("vlan_winsock.dll"), built.join("vlan-inject.exe"));
            parts += &format!(
                "Parts {{ bits: {bits}, dll: include_bytes!({dll:?}), injector: include_bytes!({injector:?}) }},"
            );
        }
    }
    fs::write(out.join("parts.rs"), format!("&[{parts}]"))
}

fn build(workspace: &Path, target: &str, out: &Path) -> std::io::Result<PathBuf> {
    // Beside the build scripts' folders, so that it outlasts this one's changing name.
    let directory = out.join("../../../windows-parts");
    let status = Command::new(variable("CARGO"))
        .current_dir(workspace)
        .args([
            "build",
            "--locked",
            "--profile=windows",
            "-pwinsock-dll",
            "-pwinsock-injector",
            "--target",
            target,
        ])
        .arg("--target-dir")
        .arg(&directory)
        // These are for the outer build's machine.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    assert!(status.success(), "cannot build for {target}; is MinGW installed?");
    Ok(directory.join(target).join("windows"))
}

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets it")
}

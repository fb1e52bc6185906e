//! Writes one entry point for each function in the table, and the exports that let the DLL stand
//! in for `wsock32.dll`.

use std::path::PathBuf;
use std::{env, fs};

use winsock_abi::{Function, Library, Support};

/// What else `wsock32.dll` exports. None of it uses the network.
const FORWARDS: [(&str, &str, u16); 12] = [
    ("WEP", "ws2_32", 500),
    ("WSApSetPostRoutine", "ws2_32", 1000),
    ("inet_network", "mswsock", 1100),
    ("getnetbyname", "mswsock", 1101),
    ("sethostname", "mswsock", 1105),
    ("dn_expand", "mswsock", 1106),
    ("s_perror", "mswsock", 1108),
    ("GetTypeByNameA", "mswsock", 1113),
    ("GetTypeByNameW", "mswsock", 1114),
    ("GetNameByTypeA", "mswsock", 1115),
    ("GetNameByTypeW", "mswsock", 1116),
    ("NPLoadNameSpaces", "mswsock", 1130),
];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_CFG_WINDOWS").is_none() {
        return Ok(());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("entries.rs"), entries())?;
    fs::write(out.join("wsock32.def"), exports())?;
    println!("cargo::rustc-cdylib-link-arg={}", out.join("wsock32.def").display());
    // rustc's own list of exports leaves out the `@12` that 32-bit names end in.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--enable-stdcall-fixup");
    Ok(())
}

fn entries() -> String {
    let (mut functions, mut table) = (String::new(), String::new());
    for function in Function::all() {
        let index = function.index();
        let args: Vec<_> = (0..function.arity()).map(|arg| format!("a{arg}")).collect();
        let parameters: String = args.iter().map(|arg| format!("{arg}: usize, ")).collect();
        functions += &format!(
            "#[unsafe(no_mangle)]\nextern \"system\" fn vlan_entry_{index}({parameters}) -> usize {{ dispatch({index}, &[{}]) }}\n",
            args.join(", ")
        );
        table += &format!("{index} => vlan_entry_{index} as *mut c_void,\n");
    }
    format!(
        "{functions}\npub(crate) fn address(function: Function) -> *mut c_void {{\nmatch function.index() {{\n{table}_ => unreachable!(),\n}}\n}}\n"
    )
}

fn exports() -> String {
    let is_32_bit = env::var("CARGO_CFG_TARGET_POINTER_WIDTH").is_ok_and(|width| width == "32");
    let ours = Function::all().filter_map(|function| {
        let (name, ordinal) = (function.name(), function.ordinal(Library::Wsock32)?);
        let decoration =
            if is_32_bit { format!("@{}", function.stack_bytes()) } else { String::new() };
        Some(match function.support() {
            Support::Pure => format!("{name} = ws2_32.{name} @{ordinal}\n"),
            _ => format!("{name} = vlan_entry_{}{decoration} @{ordinal}\n", function.index()),
        })
    });
    let forwards =
        FORWARDS.map(|(name, dll, ordinal)| format!("{name} = {dll}.{name} @{ordinal}\n"));
    std::iter::once("EXPORTS\n".to_owned()).chain(ours).chain(forwards).collect()
}

use std::collections::BTreeSet;

use super::*;

#[test]
fn the_two_dlls_number_three_functions_differently() {
    let names = |library| {
        [10, 11, 12].map(|ordinal| Function::by_ordinal(library, ordinal).unwrap().name())
    };
    assert_eq!(
        names(Library::by_name("WSOCK32.DLL").unwrap()),
        ["inet_addr", "inet_ntoa", "ioctlsocket"]
    );
    assert_eq!(
        names(Library::by_name("ws2_32").unwrap()),
        ["ioctlsocket", "inet_addr", "inet_ntoa"]
    );
}

#[test]
fn every_winsock_1_ordinal_resolves_to_the_function_of_its_name() {
    for library in [Library::Wsock32, Library::Ws2_32] {
        for ordinal in (1..=23).chain(51..=57).chain(101..=116).chain([151]) {
            let function = Function::by_ordinal(library, ordinal).unwrap();
            assert_eq!(Function::by_name(library, function.name()), Some(function));
            assert_ne!(function.support(), Support::Unsupported);
        }
        assert_eq!(Function::by_ordinal(library, 24), None);
    }
}

#[test]
fn the_manual_lists_every_export_under_its_support() {
    let manual = include_str!("../../../docs/winsock.md");
    for (heading, unsupported) in
        [("## Supported exports", false), ("## Unsupported exports", true)]
    {
        let section = manual.split_once(heading).unwrap().1.split("\n## ").next().unwrap();
        let cells = section.lines().filter_map(|row| row.split('|').nth(2));
        let listed: BTreeSet<_> =
            cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        let table = Function::all()
            .filter(|function| (function.support() == Support::Unsupported) == unsupported);
        assert_eq!(listed, table.map(Function::name).collect());
    }
}

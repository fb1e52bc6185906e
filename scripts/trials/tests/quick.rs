//! The part of the trials that runs every time.

use rand::{RngExt, SeedableRng};
use trials::fuzz::TARGETS;
use trials::simulation::run;

#[test]
fn rooms_keep_the_model_s_promises() {
    let tallies: Vec<_> = (0..4).map(|seed| run(seed, 4000, 4)).collect();
    for what in [
        "datagrams",
        "exits",
        "kicks",
        "new connections",
        "outages",
        "stream bytes",
        "whole connections",
    ] {
        assert!(
            tallies.iter().any(|tally| tally.0.get(what).is_some_and(|count| *count > 0)),
            "no {what}"
        );
    }
    assert_eq!(run(0, 4000, 4), tallies[0], "a seed replays exactly");
}

#[test]
fn every_target_takes_its_seeds_damaged_and_what_the_fuzzer_has_found() {
    let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(0);
    for target in &TARGETS {
        let seeds = (target.seeds)();
        assert!(seeds.len() > 1, "{}", target.name);
        for mut input in seeds.iter().cycle().take(seeds.len().max(40)).cloned() {
            (target.run)(&input);
            let at = rng.random_range(0..input.len());
            input[at] = rng.random();
            (target.run)(&input);
        }
    }
    for finding in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/findings")).unwrap() {
        let (path, name) = finding
            .map(|finding| (finding.path(), finding.file_name().into_string().unwrap()))
            .unwrap();
        println!("{name}");
        (TARGETS.iter().find(|target| name.starts_with(target.name)).unwrap().run)(
            &std::fs::read(path).unwrap(),
        );
    }
}

//! libFuzzer on the target that `FUZZ_TARGET` names. It first writes that target's seeds to `FUZZ_CORPUS`.
#![no_main]

use std::sync::LazyLock;

use trials::fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let [name, corpus] =
        ["FUZZ_TARGET", "FUZZ_CORPUS"].map(|variable| std::env::var(variable).expect(variable));
    let target =
        TARGETS.iter().find(|target| target.name == name).expect("no target has that name");
    for (number, seed) in (target.seeds)().iter().enumerate() {
        std::fs::write(format!("{corpus}/seed-{number}"), seed).expect("cannot write a seed");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&TARGET), |input: &[u8]| (TARGET.run)(input));

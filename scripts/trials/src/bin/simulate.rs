//! `simulate FIRST_SEED SEEDS OPERATIONS FRIENDS`: runs each seed, and prints what they came to.

use trials::simulation::{Tally, run};

fn main() -> anyhow::Result<()> {
    let numbers =
        std::env::args().skip(1).map(|word| word.parse()).collect::<Result<Vec<u64>, _>>()?;
    let [first, seeds, operations, friends] = numbers[..] else {
        anyhow::bail!("Usage: simulate FIRST_SEED SEEDS OPERATIONS FRIENDS");
    };
    let mut total = Tally::default();
    for seed in first..first + seeds {
        run(seed, operations, friends.try_into()?)
            .0
            .into_iter()
            .for_each(|(what, count)| *total.0.entry(what).or_default() += count);
    }
    total.0.iter().for_each(|(what, count)| println!("{count:>12} {what}"));
    Ok(())
}

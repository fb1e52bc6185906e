//! Training, and replays.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use duel_rules::Duel;
use rollback::{FRAMES_A_SECOND, Game, MAX_FRAMES, Replay, Setup, checksum};
use tokio::time::{Interval, MissedTickBehavior, interval};

use crate::App;

pub(crate) fn frames() -> Interval {
    let mut frames = interval(Duration::from_secs(1) / FRAMES_A_SECOND);
    frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
    frames
}

impl App {
    pub(crate) async fn train(&mut self) -> Result<()> {
        let setup = Setup { seed: rand::random(), rules: self.args.frames };
        let (mut game, mut replay, mut frames) =
            (Duel::new(setup), Replay::new::<Duel>(setup), frames());
        while !game.is_over() && replay.frames.len() < MAX_FRAMES {
            let Some(input) = self.console.steer(&game, 0) else { break };
            let inputs = [input, game.advice(1)];
            replay.record(&mut game, inputs);
            self.console.draw(&game, 0, "Training", &mut frames).await;
        }
        self.finish(&replay, 0)
    }

    /// With no file, the last match.
    pub(crate) async fn watch(&mut self, file: &str) -> Result<()> {
        let given = Some(file.trim_matches(['"', '\''])).filter(|file| !file.is_empty());
        let path =
            given.map(Into::into).or(self.last_replay.clone()).context("Name a replay's file.")?;
        let replay = Replay::from_stored(
            &fs::read(&path).with_context(|| format!("Cannot read {path:?}"))?,
        )?;
        let (end, mut game, mut frames) =
            (replay.play(|_: &Duel| ())?, Duel::new(replay.setup), frames());
        for (inputs, _) in &replay.frames {
            game.advance(*inputs);
            self.console.draw(&game, 0, "Replay", &mut frames).await;
            if self.console.steer(&game, 0).is_none() {
                break;
            }
        }
        self.console.say(format!("Replayed: {}", result(&end, 0)));
        Ok(())
    }

    pub(crate) fn finish(&mut self, replay: &Replay, side: usize) -> Result<()> {
        let path = self.home.join(format!("{:016x}.replay", replay.setup.seed));
        self.console.say(format!("Result: {}", result(&replay.play(|_: &Duel| ())?, side)));
        fs::write(&path, replay.to_stored()).with_context(|| format!("Cannot write {path:?}"))?;
        self.console.say(format!("Saved as {path:?}"));
        self.last_replay = Some(path);
        Ok(())
    }
}

fn result(game: &Duel, side: usize) -> String {
    format!(
        "{} to {}, after {} frames, checksum {:08x}.",
        game.scores[side],
        game.scores[1 - side],
        game.frame,
        checksum(game)
    )
}

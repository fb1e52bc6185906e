//! The game as rows of text, with two cells in each character.

use crossterm::style::{Color, Stylize};
use duel_rules::{Duel, HEIGHT, WIDTH};

pub(crate) fn rows(game: &Duel, side: usize, note: &str) -> Vec<String> {
    let jump = if game.cycles[side].recharge == 0 { "Space jumps" } else { "recharging…" };
    let (own, theirs) = (
        format!("You {}", game.scores[side]).cyan(),
        format!("{} Them", game.scores[1 - side]).yellow(),
    );
    let field = (-1..=HEIGHT).step_by(2).map(|y| {
        (-1..=WIDTH)
            .map(|x| {
                "▀".with(colour(game, side, (x, y))).on(colour(game, side, (x, y + 1))).to_string()
            })
            .collect()
    });
    [format!("{own} : {theirs}    Arrows steer · {jump} · Esc leaves")]
        .into_iter()
        .chain(field)
        .chain([note.into()])
        .collect()
}

fn colour(game: &Duel, side: usize, cell @ (x, y): (i8, i8)) -> Color {
    let riders = [
        (&game.cycles[side], Color::Cyan, Color::DarkCyan),
        (&game.cycles[1 - side], Color::Yellow, Color::DarkYellow),
    ];
    let head =
        riders.iter().find(|(cycle, ..)| cycle.at == cell).map(|(cycle, bright, _)| match cycle {
            _ if cycle.has_crashed => Color::Red,
            _ if cycle.is_airborne() => Color::White,
            _ => *bright,
        });
    let wall = riders.iter().find(|(cycle, ..)| cycle.has_wall(cell)).map(|(.., dark)| *dark);
    let is_edge = [-1, WIDTH].contains(&x) || [-1, HEIGHT].contains(&y);
    head.or(wall).unwrap_or(if is_edge { Color::DarkGrey } else { Color::Black })
}

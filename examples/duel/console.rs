//! The terminal, or plain lines where there is none.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{IsTerminal, Write, stdin, stdout};

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{execute, queue};
use duel_rules::{DOWN, Duel, JUMP, LEFT, RIGHT, STEP, UP};
use tokio::sync::mpsc;
use tokio::time::Interval;

use crate::arena;

/// Keys that may wait for their move.
const MAX_TURNS: usize = 3;

pub(crate) struct Console {
    keys: mpsc::Receiver<KeyEvent>,
    is_terminal: bool,
    typed: String,
    /// A terminal tells of no key's release, so each press is held for one move.
    held: VecDeque<u32>,
    /// What the arena last showed, while it is up.
    drawn: Option<Vec<String>>,
    is_quitting: bool,
}

impl Console {
    pub(crate) fn open() -> std::io::Result<Self> {
        let (is_terminal, (send, keys)) = (stdin().is_terminal(), mpsc::channel(4096));
        if is_terminal {
            terminal::enable_raw_mode()?;
        }
        std::thread::spawn(move || {
            let pressed = std::iter::from_fn(|| event::read().ok())
                .filter_map(|event| event.as_key_press_event());
            let piped = || {
                stdin().lines().map_while(Result::ok).flat_map(|line| {
                    line.chars().map(KeyCode::Char).chain([KeyCode::Enter]).collect::<Vec<_>>()
                })
            };
            let mut keys: Box<dyn Iterator<Item = KeyEvent>> =
                if is_terminal { Box::new(pressed) } else { Box::new(piped().map(Into::into)) };
            keys.try_for_each(|key| send.blocking_send(key))
        });
        Ok(Self {
            keys,
            is_terminal,
            typed: String::new(),
            held: VecDeque::new(),
            drawn: None,
            is_quitting: false,
        })
    }

    pub(crate) fn say(&mut self, text: impl Display) {
        self.close_arena();
        let _ = match self.is_terminal {
            true => execute!(
                stdout(),
                Print("\r"),
                Clear(ClearType::CurrentLine),
                Print(text),
                Print("\r\n> "),
                Print(&self.typed)
            ),
            false => writeln!(stdout(), "{text}"),
        };
    }

    /// The next command. Cancelling it loses no key.
    pub(crate) async fn line(&mut self) -> String {
        while let Some(key) =
            self.keys.recv().await.filter(|key| !self.is_quitting && !is_interrupt(key))
        {
            // A pasted line feed comes as Ctrl-J.
            match if key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char('j') {
                KeyCode::Enter
            } else {
                key.code
            } {
                KeyCode::Enter => {
                    let line = std::mem::take(&mut self.typed);
                    self.say(format!("> {line}"));
                    if !line.trim().is_empty() {
                        return line.trim().into();
                    }
                }
                KeyCode::Char(letter) if !letter.is_control() => self.typed.push(letter),
                KeyCode::Backspace => drop(self.typed.pop()),
                _ => {}
            }
            if self.is_terminal {
                let _ = execute!(
                    stdout(),
                    Print("\r> "),
                    Print(&self.typed),
                    Clear(ClearType::UntilNewLine)
                );
            }
        }
        self.is_quitting = true;
        self.keys.close();
        "quit".into()
    }

    /// This frame's input. `None` if the player wants out.
    pub(crate) fn steer(&mut self, game: &Duel, side: usize) -> Option<u32> {
        if !self.is_terminal {
            return Some(game.advice(side));
        }
        while let Ok(key) = self.keys.try_recv() {
            let input = match key.code {
                _ if key.code == KeyCode::Esc || is_interrupt(&key) => return None,
                KeyCode::Up | KeyCode::Char('w' | 'W') => UP,
                KeyCode::Right | KeyCode::Char('d' | 'D') => RIGHT,
                KeyCode::Down | KeyCode::Char('s' | 'S') => DOWN,
                KeyCode::Left | KeyCode::Char('a' | 'A') => LEFT,
                KeyCode::Char(' ') => JUMP,
                _ => continue,
            };
            if self.held.back() != Some(&input) && self.held.len() < MAX_TURNS * STEP as usize {
                self.held.extend([input; STEP as usize]);
            }
        }
        Some(self.held.pop_front().unwrap_or(0))
    }

    /// Shows a frame and waits for the next. With nobody to watch, it does neither.
    pub(crate) async fn draw(
        &mut self,
        game: &Duel,
        side: usize,
        note: &str,
        frames: &mut Interval,
    ) {
        if self.is_terminal {
            self.show(game, side, note);
            frames.tick().await;
        }
    }

    pub(crate) fn show(&mut self, game: &Duel, side: usize, note: &str) {
        if !self.is_terminal {
            return;
        }
        let (rows, mut out) = (arena::rows(game, side, note), Vec::new());
        if self.drawn.is_none() {
            let _ = queue!(out, EnterAlternateScreen, Hide);
        }
        let before = self.drawn.replace(rows.clone()).unwrap_or_default();
        for (y, row) in rows.iter().enumerate().filter(|(y, row)| before.get(*y) != Some(row)) {
            let _ = queue!(out, MoveTo(0, y as u16), Print(row), Clear(ClearType::UntilNewLine));
        }
        let _ = stdout().write_all(&out).and(stdout().flush());
    }

    fn close_arena(&mut self) {
        if self.drawn.take().is_some() {
            let _ = execute!(stdout(), LeaveAlternateScreen, Show);
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.close_arena();
        let _ = terminal::disable_raw_mode();
    }
}

fn is_interrupt(key: &KeyEvent) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL) && matches!(key.code, KeyCode::Char('c' | 'd'))
}

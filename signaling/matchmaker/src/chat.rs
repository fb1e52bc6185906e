//! Commands typed in a front end's chat.

use crate::Handle;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fight {
    Challenge(Handle),
    Accept,
    Decline,
}

impl Fight {
    /// `None` for ordinary chat. Anything else is private, and must not be sent as a message.
    pub fn parse(line: &str) -> Option<Result<Self, crate::BadHandle>> {
        let line = line.trim_start_matches('\u{feff}').to_lowercase();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["fight", "accept"] => Some(Ok(Self::Accept)),
            ["fight", "decline"] => Some(Ok(Self::Decline)),
            ["fight", handle] if handle.starts_with('@') => {
                Some(handle.parse().map(Self::Challenge))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_commands_are_taken_from_the_chat() {
        assert_eq!(Fight::parse(" FIGHT\t@Bob_2\r\n"), Some("bob_2".parse().map(Fight::Challenge)));
        assert_eq!(Fight::parse("Fight Accept"), Some(Ok(Fight::Accept)));
        assert_eq!(Fight::parse("fight  decline"), Some(Ok(Fight::Decline)));
        assert_eq!(Fight::parse("fight @-x"), Some(Err(crate::BadHandle)));
        for chat in ["fight", "fight me", "good fight @bob", "fight @bob later", "fighter accept"] {
            assert_eq!(Fight::parse(chat), None);
        }
    }
}

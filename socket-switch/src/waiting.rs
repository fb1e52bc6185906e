//! The table of parked requests, indexed so that a call costs no more when thousands wait.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use vln_protocol::local::SocketId;

use crate::parking::Call;
use crate::{Operation, Request, Token};

/// Requests on one socket that need the same thing, and so get it in turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Line {
    Accept,
    Send,
    Receive,
    Urgent,
    /// These do not hold each other up.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    On(SocketId, Line),
    // Only a thread waits in these ways, so both lists are short.
    Polls,
    Timed,
}

#[derive(Default)]
pub(crate) struct Waiting {
    calls: BTreeMap<Token, Call>,
    lists: BTreeSet<(List, Token)>,
    unsent: usize,
}

impl Waiting {
    pub(crate) fn insert(&mut self, token: Token, call: Call) {
        self.lists.extend(lists_of(&call).map(|list| (list, token)));
        self.unsent += call.unsent();
        self.calls.insert(token, call);
    }

    pub(crate) fn remove(&mut self, token: Token) -> Option<Call> {
        let call = self.calls.remove(&token)?;
        lists_of(&call).for_each(|list| _ = self.lists.remove(&(list, token)));
        self.unsent -= call.unsent();
        Some(call)
    }

    pub(crate) fn get(&self, token: Token) -> Option<&Call> {
        self.calls.get(&token)
    }

    pub(crate) fn len(&self) -> usize {
        self.calls.len()
    }

    /// Bytes in parked sends.
    pub(crate) fn unsent(&self) -> usize {
        self.unsent
    }

    pub(crate) fn matching(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Token> {
        self.calls.iter().filter(|(_, call)| wanted(call)).map(|(token, _)| *token).collect()
    }

    pub(crate) fn deadlines(&self) -> impl Iterator<Item = (Token, Duration)> {
        self.listed(List::Timed, Token(0))
            .filter_map(|token| Some((token, self.get(token)?.deadline?)))
    }

    /// The line's first request that is not before `from`.
    pub(crate) fn next(&self, socket: SocketId, line: Line, from: Token) -> Option<Token> {
        self.listed(List::On(socket, line), from).next()
    }

    /// The head of each of the socket's lines, and every poll that names it.
    pub(crate) fn foremost(&self, socket: SocketId) -> impl Iterator<Item = Token> {
        let names_it = move |token: &Token| {
            matches!(&self.calls[token].request, Request::Poll { interests, .. }
                if interests.iter().any(|(id, _)| *id == socket))
        };
        [Line::Accept, Line::Send, Line::Receive, Line::Urgent, Line::Other]
            .into_iter()
            .filter_map(move |line| self.next(socket, line, Token(0)))
            .chain(self.listed(List::Polls, Token(0)).filter(names_it))
    }

    fn listed(&self, list: List, from: Token) -> impl Iterator<Item = Token> {
        self.lists.range((list, from)..=(list, Token(u64::MAX))).map(|(_, token)| *token)
    }
}

impl Line {
    pub(crate) fn of(operation: &Operation) -> Self {
        match operation {
            Operation::Accept | Operation::NextCaller => Self::Accept,
            Operation::Send(_) => Self::Send,
            Operation::Receive(receive) if receive.urgent => Self::Urgent,
            Operation::Receive(_) => Self::Receive,
            _ => Self::Other,
        }
    }
}

fn lists_of(call: &Call) -> impl Iterator<Item = List> {
    let awaited = match &call.request {
        _ if call.held.is_some() => None,
        Request::On(socket, operation, _) => Some(List::On(*socket, Line::of(operation))),
        Request::Poll { .. } => Some(List::Polls),
        _ => None,
    };
    awaited.into_iter().chain(call.deadline.map(|_| List::Timed))
}

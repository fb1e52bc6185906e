//! The client's side of the local link's opening.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use anyhow::Result;
use vln_protocol::local::{Knock, VERSION, Welcome};
use vln_protocol::packed::unpack;
use winsock_handover::Ticket;

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Link {
    pub(crate) welcome: Welcome,
    pub(crate) from_member: TcpStream,
    pub(crate) to_member: TcpStream,
    pub(crate) lifeline: Option<TcpStream>,
}

pub(crate) fn connect(ticket: &Ticket) -> Result<Link> {
    let knock = |number| Knock { version: VERSION, token: ticket.token, ticket: number }.to_bytes();
    let mut from_member = open(ticket.port, &knock(0))?;
    from_member.set_read_timeout(Some(PATIENCE))?;
    let mut len = [0];
    from_member.read_exact(&mut len)?;
    let mut packed = vec![0; len[0].into()];
    from_member.read_exact(&mut packed)?;
    from_member.set_read_timeout(None)?;

    let welcome: Welcome = unpack(&packed)?;
    let to_member = open(ticket.port, &knock(welcome.ticket))?;
    let lifeline = ticket.lifeline_port.map(|port| open(port, &ticket.token)).transpose()?;
    Ok(Link { welcome, from_member, to_member, lifeline })
}

fn open(port: u16, first: &[u8]) -> Result<TcpStream> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_nodelay(true)?;
    stream.write_all(first)?;
    Ok(stream)
}

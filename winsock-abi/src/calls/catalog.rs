//! The protocol and service names that Windows ships with.

/// Number, name and alias.
pub(crate) const PROTOCOLS: [(u16, &str, &str); 19] = [
    (0, "ip", "IP"),
    (1, "icmp", "ICMP"),
    (3, "ggp", "GGP"),
    (6, "tcp", "TCP"),
    (8, "egp", "EGP"),
    (12, "pup", "PUP"),
    (17, "udp", "UDP"),
    (20, "hmp", "HMP"),
    (22, "xns-idp", "XNS-IDP"),
    (27, "rdp", "RDP"),
    (41, "ipv6", "IPv6"),
    (43, "ipv6-route", "IPv6-Route"),
    (44, "ipv6-frag", "IPv6-Frag"),
    (50, "esp", "ESP"),
    (51, "ah", "AH"),
    (58, "ipv6-icmp", "IPv6-ICMP"),
    (59, "ipv6-nonxt", "IPv6-NoNxt"),
    (60, "ipv6-opts", "IPv6-Opts"),
    (66, "rvd", "RVD"),
];

const TCP: &[&str] = &["tcp"];
const UDP: &[&str] = &["udp"];
const BOTH: &[&str] = &["tcp", "udp"];

/// The services that a game could plausibly ask for: port, names and protocols.
const SERVICES: &[(u16, &[&str], &[&str])] = &[
    (7, &["echo"], BOTH),
    (9, &["discard"], BOTH),
    (13, &["daytime"], BOTH),
    (19, &["chargen"], BOTH),
    (20, &["ftp-data"], TCP),
    (21, &["ftp"], TCP),
    (22, &["ssh"], TCP),
    (23, &["telnet"], TCP),
    (25, &["smtp", "mail"], TCP),
    (37, &["time"], BOTH),
    (53, &["domain"], BOTH),
    (69, &["tftp"], UDP),
    (79, &["finger"], TCP),
    (80, &["http", "www"], TCP),
    (110, &["pop3"], TCP),
    (119, &["nntp"], TCP),
    (123, &["ntp"], UDP),
    (143, &["imap"], TCP),
    (194, &["irc"], TCP),
    (213, &["ipx"], UDP),
    (443, &["https"], BOTH),
    (666, &["doom"], BOTH),
    (2234, &["directplay"], BOTH),
    (6073, &["directplay8"], BOTH),
    (47624, &["directplaysrvr"], BOTH),
];

pub(crate) struct Service {
    pub(crate) port: u16,
    pub(crate) names: &'static [&'static str],
    pub(crate) protocol: &'static str,
}

impl Service {
    pub(crate) fn by_name(name: &str, protocol: Option<&str>) -> Option<Self> {
        Self::all(protocol)
            .find(|service| service.names.iter().any(|n| n.eq_ignore_ascii_case(name)))
    }

    pub(crate) fn by_port(port: u16, protocol: Option<&str>) -> Option<Self> {
        Self::all(protocol).find(|service| service.port == port)
    }

    fn all(wanted: Option<&str>) -> impl Iterator<Item = Self> {
        SERVICES
            .iter()
            .flat_map(|&(port, names, protocols)| {
                protocols.iter().map(move |&protocol| Self { port, names, protocol })
            })
            .filter(move |service| {
                wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(service.protocol))
            })
    }
}

//! Servers' addresses and tokens, as people type them.

use url::Url;

pub(crate) fn trimmed(text: &str) -> Result<String, &'static str> {
    Some(text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_owned())
        .filter(|text| !text.is_empty())
        .ok_or("it is empty")
}

pub(crate) fn stun_url(text: &str) -> Result<String, &'static str> {
    let text = trimmed(text)?.to_ascii_lowercase();
    let server = text.trim_prefix("stun:");
    let url = Url::parse(&format!("stun://{server}"))
        .ok()
        .filter(|url| url.has_host() && url.path().is_empty());
    url.map(|_| format!("stun:{server}")).ok_or("a STUN server looks like stun.example.org:3478")
}

pub(crate) fn turn_url(text: &str) -> Result<String, &'static str> {
    let known = |url: &String| matches!(url.split_once(':'), Some(("stun" | "turn" | "turns", _)));
    Some(trimmed(text)?.to_ascii_lowercase())
        .filter(known)
        .ok_or("it starts with stun:, turn: or turns:")
}

pub(crate) fn server_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let url =
        Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") });
    let url = url.map_err(|error| error.to_string())?;
    let bare = url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none();
    match url.scheme() {
        "http" | "https" if bare => Ok(url),
        _ => Err("a server's address looks like http://example.org:8080".into()),
    }
}

/// A sign-in crosses the Internet only under TLS. A bare IP address is taken to be a test's.
pub(crate) fn login_url(text: &str) -> Result<Url, String> {
    let url = server_url(&if text.contains("://") {
        text.into()
    } else {
        format!("https://{}", text.trim())
    })?;
    match (url.scheme(), url.domain()) {
        ("https", _) | (_, None | Some("localhost")) => Ok(url),
        _ => Err("use https://, or your sign-in would travel in the clear".into()),
    }
}

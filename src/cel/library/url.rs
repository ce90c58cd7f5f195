//! URLs as Go reads them. The `url` crate follows browsers, which change hosts and paths and accept other texts.

use std::{collections::BTreeMap, sync::Arc};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::not_a;
use crate::{
    base::names::is_made_of,
    cel::{
        Datum,
        datum::{Key, Map},
    },
};

const PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

#[derive(Default, PartialEq)]
pub struct Url {
    scheme: String,
    host: String,
    escaped_path: String,
    query: String,
    /// The user, an opaque part and the fragment. Only equality reads them.
    rest: [String; 3],
}

overloads! { budget;
    "isURL" (String text) -> Bool { is_url(text) }
    "url" (String text) -> Url {
        let (before, fragment) = text.split_once('#').unwrap_or((text, ""));
        let mut url = Url::parse(before, true).filter(|_| is_url(text) && decoded(fragment).is_some());
        url.iter_mut().for_each(|url| url.rest[2] = fragment.into());
        Datum::Url(Arc::new(url.ok_or_else(not_a(text, "an absolute URL or path"))?))
    }
    ".getScheme" (Url url) -> String { url.scheme.as_str() }
    ".getHost" (Url url) -> String { url.host.as_str() }
    ".getHostname" (Url url) -> String {
        let name = split_port(&url.host).0;
        name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)
    }
    ".getPort" (Url url) -> String { split_port(&url.host).1 }
    ".getEscapedPath" (Url url) -> String { url.escaped_path.as_str() }
    ".getQuery" (Url url) -> Map {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for pair in url.query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if let [Some(key), Some(value)] = [key, value].map(|part| decoded(&part.replace('+', " "))) {
                values.entry(Key::new(key.into())?).or_default().push(value);
            }
        }
        Datum::Map(Map::Built(Arc::new(values.into_iter().map(|(key, list)| (key, Datum::from_iter(list))).collect())))
    }
}

/// Kubernetes checks it as the target of a request, where `#` starts no fragment.
pub(super) fn is_url(text: &str) -> bool {
    Url::parse(text, false).is_some()
}

/// `None` if a `%` lacks its two digits.
fn decoded(text: &str) -> Option<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    text.split('%').skip(1).all(is_escape).then(|| percent_decode_str(text).decode_utf8_lossy().into())
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or((host, ""))
}

fn host(text: &str) -> Option<String> {
    let name = split_port(text).0;
    let is_shaped = match name.strip_prefix('[') {
        Some(inner) => inner.strip_suffix(']')?.split("%25").next()?.parse::<std::net::Ipv6Addr>().is_ok(),
        None => name.len() < text.len() || !text.contains(':'),
    };
    let is_allowed =
        |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "-_.~!$&'()*+,;=:[]<>\"%".contains(c);
    let escapes_no_ascii = text
        .split('%')
        .skip(1)
        .all(|after| after.starts_with("25") || !after.starts_with(|c| matches!(c, '0'..='7')));
    decoded(text).filter(|_| is_shaped && escapes_no_ascii && text.chars().all(is_allowed))
}

impl Url {
    /// With `is_reference`, `//` starts a host even where there is no scheme.
    fn parse(text: &str, is_reference: bool) -> Option<Self> {
        let is_scheme =
            |scheme: &str| scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && is_made_of(scheme, "+-.");
        let (scheme, rest) =
            text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self { scheme: scheme.to_lowercase(), query: query.into(), ..Self::default() };
        if text.contains(|c: char| c.is_ascii_control())
            || (scheme.is_empty() && !path.starts_with('/') && text != "*")
        {
            return None;
        } else if !scheme.is_empty() && !path.starts_with('/') {
            url.rest[1] = path.into();
            return Some(url);
        }
        if let Some(authority) = path
            .strip_prefix("//")
            .filter(|rest| !scheme.is_empty() || (is_reference && !rest.starts_with('/')))
        {
            let (authority, rest) = authority.split_at(authority.find('/').unwrap_or(authority.len()));
            let (user, name) = authority.rsplit_once('@').unwrap_or(("", authority));
            url.rest[0] = decoded(user).filter(|_| is_made_of(user, "-._:~!$&'()*+,;=%@"))?;
            (url.host, path) = (host(name)?, rest);
        }
        decoded(path)?;
        let plain: Vec<_> = percent_decode_str(path).collect();
        let is_escaped = is_made_of(path, "-_.~$&+,/:;=@!'()*[]%");
        url.escaped_path = if is_escaped { path.into() } else { percent_encode(&plain, PATH).to_string() };
        Some(url)
    }

    pub fn text_length(&self) -> usize {
        [&self.scheme, &self.host, &self.escaped_path, &self.query]
            .into_iter()
            .chain(&self.rest)
            .map(String::len)
            .sum()
    }
}

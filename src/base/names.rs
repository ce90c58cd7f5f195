//! Kubernetes's formats for names, label keys and label values.

pub struct Format {
    /// Completes "must be".
    pub wanted: &'static str,
    pub holds: fn(&str) -> bool,
}

pub const LABEL: Format = Format {
    wanted: "1 to 63 lower-case letters, digits or '-', with a letter or digit at both ends",
    holds: is_label,
};
pub const SUBDOMAIN: Format = Format {
    wanted: "at most 253 lower-case letters, digits, '-' or '.', with a letter or digit at both ends of each part",
    holds: is_subdomain,
};
pub const KEY: Format = Format {
    wanted: "1 to 63 letters, digits, '-', '_' or '.', with a letter or digit at both ends, after an optional \
             prefix such as example.com/",
    holds: is_key,
};
pub const VALUE: Format = Format {
    wanted: "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at both ends",
    holds: is_value,
};

fn has_plain_ends(text: &str) -> bool {
    let is_plain = |end: Option<&u8>| end.is_some_and(u8::is_ascii_alphanumeric);
    is_plain(text.as_bytes().first()) && is_plain(text.as_bytes().last())
}

/// Parts of lower-case letters, digits and '-' between dots, each with a letter or digit at both ends.
fn is_dotted(text: &[u8], most_dots: usize) -> bool {
    let (mut rest, mut dots) = (text, 0);
    loop {
        let length = rest.iter().take_while(|&&byte| IS_IN_LABEL[usize::from(byte)]).count();
        rest = match rest.split_at(length) {
            ([] | [b'-', ..] | [.., b'-'], _) => return false,
            (_, [b'.', rest @ ..]) => rest,
            (_, rest) => return rest.is_empty() && dots <= most_dots,
        };
        dots += 1;
    }
}

static IS_IN_LABEL: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'0'..=b'9' | b'-');
        byte += 1;
    }
    table
};

#[inline(never)]
pub fn is_label(text: &str) -> bool {
    text.len() <= 63 && is_dotted(text.as_bytes(), 0)
}

pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && is_dotted(text.as_bytes(), usize::MAX)
}

/// Unlike a subdomain, a host has no part longer than DNS allows.
pub fn is_host(text: &str) -> bool {
    is_subdomain(text) && text.as_bytes().split(|&byte| byte == b'.').all(|part| part.len() <= 63)
}

pub fn is_key(text: &str) -> bool {
    match split_at_first(text, b'/') {
        Some((prefix, name)) => is_subdomain(prefix) && !name.is_empty() && is_value(name),
        None => !text.is_empty() && is_value(text),
    }
}

/// `str::split_once` for short texts, where that spends most of its time in setting up.
pub fn split_at_first(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    text.get(..at).zip(text.get(at + 1..))
}

#[inline(never)]
pub fn is_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && has_plain_ends(text) && is_made_of(text, "-_."))
}

/// Only ASCII letters, digits and `others`.
pub fn is_made_of(text: &str, others: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.bytes().any(|other| other == byte))
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_differ_where_kubernetes_says() {
        let long = "a".repeat(64);
        // Label, subdomain, key, value.
        for (text, expected) in [
            ("a-1", [true, true, true, true]),
            ("", [false, false, false, true]),
            ("a.b", [false, true, true, true]),
            ("A_b", [false, false, true, true]),
            ("example.com/A", [false, false, true, false]),
            (&long, [false, true, false, false]),
            ("a..b", [false, false, true, true]),
            ("-a", [false; 4]),
            ("a/", [false; 4]),
            ("a/b/c", [false; 4]),
            ("é", [false; 4]),
        ] {
            assert_eq!(
                [is_label, is_subdomain, is_key, is_value].map(|holds| holds(text)),
                expected,
                "{text}"
            );
        }
    }
}

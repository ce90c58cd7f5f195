//! `format.dns1123Label()` and its kin. The verdicts are Kubernetes's, and the sentences are Trellis's.

use std::sync::LazyLock;

use regex::Regex;

use crate::{base::names, cel::Datum};

pub struct NamedFormat {
    pub name: &'static str,
    holds: fn(&str) -> bool,
    wanted: &'static str,
}

static FORMATS: [NamedFormat; 13] = [
    NamedFormat { name: "dns1123Label", holds: names::is_label, wanted: names::LABEL.wanted },
    NamedFormat { name: "dns1123Subdomain", holds: names::is_subdomain, wanted: names::SUBDOMAIN.wanted },
    NamedFormat {
        name: "dns1035Label",
        holds: is_1035_label,
        wanted: "a DNS label that starts with a letter",
    },
    NamedFormat {
        name: "dns1123LabelPrefix",
        holds: |text| names::is_label(&completed(text)),
        wanted: "the start of a DNS label",
    },
    NamedFormat {
        name: "dns1123SubdomainPrefix",
        holds: |text| names::is_subdomain(&completed(text)),
        wanted: "the start of a DNS subdomain",
    },
    NamedFormat {
        name: "dns1035LabelPrefix",
        holds: |text| is_1035_label(&completed(text)),
        wanted: "the start of a DNS label that starts with a letter",
    },
    NamedFormat { name: "qualifiedName", holds: names::is_key, wanted: names::KEY.wanted },
    NamedFormat { name: "labelValue", holds: names::is_value, wanted: names::VALUE.wanted },
    NamedFormat { name: "uri", holds: super::url::is_url, wanted: "an absolute URL or path" },
    NamedFormat { name: "uuid", holds: is_uuid, wanted: "a UUID" },
    NamedFormat { name: "byte", holds: is_base64, wanted: "base64" },
    NamedFormat { name: "date", holds: is_date, wanted: "a date such as 2026-03-01" },
    NamedFormat { name: "datetime", holds: is_datetime, wanted: "a time such as 2026-03-01T10:00:00Z" },
];

overloads! { budget;
    "format.named" (String name) -> Optional { named(name) }
    ".validate" (Format format, String text) -> Optional {
        (!(format.holds)(text)).then(|| Datum::from_iter([format!("must be {}", format.wanted)]))
    }
    "format.dns1123Label" () -> Format { named("dns1123Label").unwrap_or(Datum::Null) }
    "format.dns1123Subdomain" () -> Format { named("dns1123Subdomain").unwrap_or(Datum::Null) }
    "format.dns1035Label" () -> Format { named("dns1035Label").unwrap_or(Datum::Null) }
    "format.dns1123LabelPrefix" () -> Format { named("dns1123LabelPrefix").unwrap_or(Datum::Null) }
    "format.dns1123SubdomainPrefix" () -> Format { named("dns1123SubdomainPrefix").unwrap_or(Datum::Null) }
    "format.dns1035LabelPrefix" () -> Format { named("dns1035LabelPrefix").unwrap_or(Datum::Null) }
    "format.qualifiedName" () -> Format { named("qualifiedName").unwrap_or(Datum::Null) }
    "format.labelValue" () -> Format { named("labelValue").unwrap_or(Datum::Null) }
    "format.uri" () -> Format { named("uri").unwrap_or(Datum::Null) }
    "format.uuid" () -> Format { named("uuid").unwrap_or(Datum::Null) }
    "format.byte" () -> Format { named("byte").unwrap_or(Datum::Null) }
    "format.date" () -> Format { named("date").unwrap_or(Datum::Null) }
    "format.datetime" () -> Format { named("datetime").unwrap_or(Datum::Null) }
}

fn named<'a>(name: &str) -> Option<Datum<'a>> {
    FORMATS.iter().find(|format| format.name == name).map(Datum::Format)
}

fn is_1035_label(text: &str) -> bool {
    names::is_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// A prefix may end in a dash. Kubernetes then puts a letter in the place of its last two characters.
fn completed(prefix: &str) -> String {
    let stem =
        prefix.len().checked_sub(2).filter(|_| prefix.ends_with('-')).and_then(|end| prefix.get(..end));
    stem.map_or_else(|| prefix.into(), |stem| format!("{stem}a"))
}

macro_rules! is_match {
    ($pattern:literal, $text:expr) => {{
        static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
        FORM.as_ref().is_some_and(|form| form.is_match($text))
    }};
}

fn is_uuid(text: &str) -> bool {
    is_match!("^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$", text)
}

fn is_base64(text: &str) -> bool {
    !text.is_empty() && text.len().is_multiple_of(4) && is_match!("^[[:alnum:]+/]+={0,2}$", text)
}

fn is_date(text: &str) -> bool {
    is_match!("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", text) && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_datetime(text: &str) -> bool {
    let lowered = text.to_lowercase();
    let mut parts = lowered.split('t');
    parts.next().is_some_and(is_date)
        && parts.next().is_some_and(|time| {
            is_match!("^([01][0-9]|2[0-3])(:[0-5][0-9]){2}(.[0-9]+)?(z|[+-][0-9]{2}:[0-9]{2})$", time)
        })
}

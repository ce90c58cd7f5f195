//! Timestamps and durations.

use std::{fmt, sync::LazyLock};

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, date},
    tz::TimeZone,
};
use regex::Regex;

use super::not_a;
use crate::{
    base::Duration,
    cel::{Datum, ExpressionError, datum::Outcome},
};

const SECOND: i64 = 1_000_000_000;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const OUT_OF_RANGE: &str = "the time is out of range";

/// A time in the years 1 to 9999, with the offset that it was written with.
#[derive(Clone, Copy)]
pub struct Moment {
    utc: DateTime,
    offset_seconds: i32,
}

overloads! { budget;
    "timestamp" (Timestamp at) -> Timestamp { Datum::Timestamp(*at) }
    "timestamp" (String text) -> Timestamp {
        Datum::Timestamp(Moment::parse(text).ok_or_else(not_a(text, "a time such as 2026-03-01T10:00:00Z"))?)
    }
    "timestamp" (Int seconds) -> Timestamp { Moment { utc: EPOCH, offset_seconds: 0 }.after(SignedDuration::from_secs(*seconds))? }
    "duration" (Duration length) -> Duration { Datum::Duration(*length) }
    "duration" (String text) -> Duration {
        Datum::Duration(Duration::parse(text).ok_or_else(not_a(text, Duration::WANTED))?.nanoseconds())
    }
    "string" (Timestamp at) -> String { at.to_string() }
    "string" (Duration length) -> String { seconds_text(*length) }
    "int" (Timestamp at) -> Int { at.nanoseconds().div_euclid(SECOND.into()) as i64 }
    "int" (Duration length) -> Int { *length }

    "+" (Timestamp at, Duration length) -> Timestamp { at.after(SignedDuration::from_nanos(*length))? }
    "+" (Duration length, Timestamp at) -> Timestamp { at.after(SignedDuration::from_nanos(*length))? }
    "-" (Timestamp at, Duration length) -> Timestamp { at.after(-SignedDuration::from_nanos(*length))? }
    "+" (Duration a, Duration b) -> Duration { Datum::Duration(a.checked_add(*b).ok_or(OUT_OF_RANGE)?) }
    "-" (Duration a, Duration b) -> Duration { Datum::Duration(a.checked_sub(*b).ok_or(OUT_OF_RANGE)?) }
    "-" (Timestamp a, Timestamp b) -> Duration {
        Datum::Duration((a.nanoseconds() - b.nanoseconds()).try_into().or(Err(OUT_OF_RANGE))?)
    }

    ".getHours" (Duration length) -> Int { length / (3600 * SECOND) }
    ".getMinutes" (Duration length) -> Int { length / (60 * SECOND) }
    ".getSeconds" (Duration length) -> Int { length / SECOND }
    ".getMilliseconds" (Duration length) -> Int { length / 1_000_000 }
    ".getFullYear" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.year()) }
    ".getFullYear" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.year()) }
    ".getMonth" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.month() - 1) }
    ".getMonth" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.month() - 1) }
    ".getDayOfYear" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.day_of_year() - 1) }
    ".getDayOfYear" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.day_of_year() - 1) }
    ".getDayOfMonth" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.day() - 1) }
    ".getDayOfMonth" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.day() - 1) }
    ".getDate" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.day()) }
    ".getDate" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.day()) }
    ".getDayOfWeek" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.weekday().to_sunday_zero_offset()) }
    ".getDayOfWeek" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.weekday().to_sunday_zero_offset()) }
    ".getHours" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.hour()) }
    ".getHours" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.hour()) }
    ".getMinutes" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.minute()) }
    ".getMinutes" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.minute()) }
    ".getSeconds" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.second()) }
    ".getSeconds" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.second()) }
    ".getMilliseconds" (Timestamp at) -> Int { i64::from(at.in_zone("UTC")?.millisecond()) }
    ".getMilliseconds" (Timestamp at, String zone) -> Int { i64::from(at.in_zone(zone)?.millisecond()) }
}

pub(super) fn seconds_text(nanoseconds: i64) -> String {
    format!("{}s", (nanoseconds / SECOND) as f64 + (nanoseconds % SECOND) as f64 / SECOND as f64)
}

impl Moment {
    /// RFC 3339, as Go reads it. jiff alone would take other forms too.
    fn parse(text: &str) -> Option<Self> {
        static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(
                r"(?-u)^(\d{4}-\d\d-\d\d)T(\d\d?)(:\d\d:[0-5]\d)(?:([.,]\d{1,9})\d*)?(Z|[+-]\d\d:\d\d)$",
            )
            .ok()
        });
        let parts = FORM.as_ref()?.captures(text)?;
        let [day, hour, rest, fraction, zone] =
            [1, 2, 3, 4, 5].map(|index| parts.get(index).map_or("", |part| part.as_str()));
        let local: DateTime = format!("{day}T{hour:0>2}{rest}{fraction}").parse().ok()?;
        let offset_seconds =
            if zone == "Z" { 0 } else { offset_of(zone).filter(|offset| offset.abs() <= 25 * 3600)? };
        let utc = local.checked_sub(SignedDuration::from_secs(offset_seconds.into())).ok()?;
        (utc.year() >= 1).then_some(Self { utc, offset_seconds })
    }

    pub fn nanoseconds(self) -> i128 {
        self.utc.duration_since(EPOCH).as_nanos()
    }

    pub(super) fn is_first(self) -> bool {
        self.utc == date(1, 1, 1).at(0, 0, 0, 0)
    }

    fn after<'a>(self, length: SignedDuration) -> Outcome<'a> {
        let utc = self.utc.checked_add(length).ok().filter(|utc| utc.year() >= 1).ok_or(OUT_OF_RANGE)?;
        Ok(Datum::Timestamp(Self { utc, ..self }))
    }

    fn at_offset(self, seconds: i32) -> Option<DateTime> {
        self.utc.checked_add(SignedDuration::from_secs(seconds.into())).ok()
    }

    /// `zone` is a name such as `Europe/Berlin`, or an offset such as `-05:00`.
    fn in_zone(self, zone: &str) -> Result<DateTime, ExpressionError> {
        let named = || {
            // jiff ignores case, and Go does not.
            let rules = TimeZone::get(zone).ok().filter(|rules| rules.iana_name() == Some(zone))?;
            Some(
                rules
                    .to_offset(Timestamp::from_nanosecond(self.nanoseconds()).unwrap_or(Timestamp::MAX))
                    .seconds(),
            )
        };
        let offset = if matches!(zone, "" | "UTC") { Some(0) } else { offset_of(zone).or_else(named) };
        Ok(self.at_offset(offset.ok_or_else(not_a(zone, "a time zone"))?).ok_or(OUT_OF_RANGE)?)
    }
}

fn offset_of(zone: &str) -> Option<i32> {
    let (hours, minutes) = zone.split_once(':')?;
    let [hours, minutes] = [hours, minutes].map(|number| number.parse::<i16>().ok().map(i32::from));
    Some(hours? * 3600 + minutes? * if zone.starts_with('-') { -60 } else { 60 })
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (local, minutes) =
            (self.at_offset(self.offset_seconds).unwrap_or(self.utc), self.offset_seconds.abs() / 60);
        match self.offset_seconds {
            0 => write!(f, "{local}Z"),
            offset => write!(
                f,
                "{local}{}{:02}:{:02}",
                if offset < 0 { '-' } else { '+' },
                minutes / 60,
                minutes % 60
            ),
        }
    }
}

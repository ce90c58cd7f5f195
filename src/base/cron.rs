//! Cron expressions, in the dialect of the Go library robfig/cron.

use smallvec::SmallVec;

use super::{Duration, Quoted};
use crate::base::FormatError;

const DESCRIPTORS: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

struct Column {
    name: &'static str,
    least: i64,
    most: i64,
    words: &'static [&'static str],
}

const COLUMNS: [Column; 5] = [
    Column { name: "minute", least: 0, most: 59, words: &[] },
    Column { name: "hour", least: 0, most: 23, words: &[] },
    Column { name: "day", least: 1, most: 31, words: &[] },
    Column {
        name: "month",
        least: 1,
        most: 12,
        words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
    },
    Column { name: "weekday", least: 0, most: 6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] },
];

/// The error says what is wrong with the expression.
pub fn parse(text: &str) -> Result<(), FormatError> {
    if let Some(period) = text.strip_prefix("@every ") {
        return Duration::parse(period)
            .map(drop)
            .ok_or_else(|| format!("@every takes {}", Duration::WANTED).into());
    }
    if text.starts_with('@') {
        let known = DESCRIPTORS.contains(&text).then_some(());
        return known
            .ok_or_else(|| format!("the descriptors are {} and @every", DESCRIPTORS.join(", ")).into());
    }
    let fields: SmallVec<[&str; 5]> = text.split_whitespace().collect();
    if fields.len() != COLUMNS.len() {
        return Err(format!(
            "it needs 5 fields (minute, hour, day, month, weekday), and has {}",
            fields.len()
        )
        .into());
    }
    COLUMNS.iter().zip(fields).try_for_each(|(column, field)| {
        field.split([',']).filter(|item| !item.is_empty()).try_for_each(|item| column.item(item))
    })
}

impl Column {
    fn item(&self, item: &str) -> Result<(), FormatError> {
        // Most items are one of these.
        if item == "*"
            || item.parse().is_ok_and(|number: u8| (self.least..=self.most).contains(&number.into()))
        {
            return Ok(());
        }
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        if !step.parse::<i64>().is_ok_and(|step| step >= 1) {
            return Err(format!("the step in {} must be a number from 1", Quoted(item)).into());
        }
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        // That library does not look past a leading wildcard.
        if matches!(first, "*" | "?") || self.number(first)? <= self.number(last)? {
            return Ok(());
        }
        Err(format!("the range {} must not run backwards", Quoted(range)).into())
    }

    fn number(&self, text: &str) -> Result<i64, FormatError> {
        let Self { name, least, most, words } = *self;
        let named =
            || words.iter().zip(least..).find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, n)| n);
        let number = text.parse().ok().or_else(named).filter(|number| (least..=most).contains(number));
        number
            .ok_or_else(|| format!("the {name} must be from {least} to {most}, not {}", Quoted(text)).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_five_fields_and_descriptors() {
        for text in
            ["0 */24 * * *", " 5/10\t0 31 FEB mon-Fri ", "1,,2 ? ? * 0-6/2", "@midnight", "@every 1h30m"]
        {
            assert_eq!(parse(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn says_what_is_wrong() {
        for (text, reason) in [
            ("", "has 0"),
            ("0 0 0 * * *", "has 6"),
            ("0 0 * * 7", "weekday must be from 0 to 6"),
            ("0 0 L * *", "day must be from 1 to 31"),
            ("0 0 * * fri-mon", "backwards"),
            ("*/0 * * * *", "step"),
            ("1/2/3 * * * *", "step"),
            ("@reboot", "descriptors"),
            ("@every 1d", "duration"),
        ] {
            assert!(parse(text).unwrap_err().0.contains(reason), "{text}");
        }
    }
}

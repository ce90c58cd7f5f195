//! The result, as a Markdown table.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Goal {
    Report,
    /// The largest ratio to the baseline.
    Ratio(f64),
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Default)]
pub struct Table(Vec<[String; 6]>);

impl Table {
    pub fn compare(&mut self, what: &str, unit: &str, [trellis, baseline]: [f64; 2], goal: Goal) {
        self.push(what, unit, trellis, Some(baseline), goal);
    }

    pub fn state(&mut self, what: &str, unit: &str, trellis: f64, goal: Goal) {
        self.push(what, unit, trellis, None, goal);
    }

    fn push(&mut self, what: &str, unit: &str, value: f64, baseline: Option<f64>, goal: Goal) {
        let amount = |value: f64| format!("{} {unit}", (value * 100.0).round() / 100.0).trim_end().to_owned();
        let ratio = baseline.map(|baseline| value / baseline);
        let (goal, met) = match goal {
            Goal::Report => (String::new(), None),
            Goal::Ratio(most) => (format!("≤ {most}×"), ratio.map(|ratio| ratio <= most)),
            Goal::AtMost(most) => (format!("≤ {}", amount(most)), Some(value <= most)),
            Goal::AtLeast(least) => (format!("≥ {}", amount(least)), Some(value >= least)),
        };
        let row = [
            what.into(),
            amount(value),
            baseline.map(amount).unwrap_or_default(),
            ratio.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default(),
            goal,
            met.map_or("", |met| if met { "yes" } else { "NO" }).into(),
        ];
        // At once too, so that a later failure does not lose it.
        eprintln!("       {}", row.join("  "));
        self.0.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = ["What", "Trellis", "Baseline", "Ratio", "Goal", "Met"].map(String::from);
        let width = |column: usize| self.0.iter().chain([&head]).map(|row| row[column].chars().count()).max();
        let widths: [usize; 6] = std::array::from_fn(|column| width(column).unwrap());
        for row in [&head, &widths.map(|width| "-".repeat(width))].into_iter().chain(&self.0) {
            for (cell, width) in row.iter().zip(widths) {
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

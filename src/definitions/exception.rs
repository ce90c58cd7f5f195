//! Named parents that a rule or a definition does not apply to. Doc comments become the reference.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    /// What `status` and `audit` call it.
    pub name: Option<String>,
    /// The parents, each as `<Kind>.<group>/[<namespace>/]<name>`, which is how `trellis status` prints them.
    pub parents: Vec<String>,
    /// The names of the rules that these parents need not keep.
    #[serde(default)]
    pub rules: Vec<String>,
    /// The names of the definitions that do not match these parents. Objects that they gave are pruned.
    #[serde(default)]
    pub companions: Vec<String>,
    /// Why, for whoever finds the exception later.
    pub reason: String,
    /// The last day on which it holds, in UTC, such as `2027-03-31`. Without one it never ends.
    #[serde(default, deserialize_with = "day")]
    #[schemars(with = "Option<String>")]
    pub until: Option<Date>,
}

/// Some tools write a YAML date back as its midnight.
fn day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let day = Date::strptime("%Y-%m-%d", text.trim_end_matches("T00:00:00Z"));
    day.map(Some).map_err(|_| D::Error::custom(format!("{text:?} is no date: write it like 2027-03-31")))
}

impl Exception {
    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| now.to_zoned(TimeZone::UTC).date() > until)
    }

    pub fn covers(&self, parent: &str, now: Timestamp) -> bool {
        self.parents.iter().any(|named| named == parent) && !self.has_ended(now)
    }
}

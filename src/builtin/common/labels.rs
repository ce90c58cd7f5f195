//! Labels, annotations and selectors.

use super::LabelSelectorRequirement;
use crate::{
    base::{
        Cause, Quoted,
        names::{self, KEY, VALUE},
    },
    schema::{At, List, Map, Text},
};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

pub fn labels(map: At<Map<Text>>) {
    for (key, value) in map.pairs() {
        if !names::is_key(key) {
            map.invalid(format_args!("the key {} must be {}", Quoted(key), KEY.wanted));
        }
        if !names::is_value(value) {
            map.invalid(format_args!(
                "the value {} of {} must be {}",
                Quoted(value),
                Quoted(key),
                VALUE.wanted
            ));
        }
    }
}

pub fn annotations(map: At<Map<Text>>) {
    for (key, _) in map.pairs() {
        if !names::is_key(key) && !names::is_key(&key.to_lowercase()) {
            map.invalid(format_args!("the key {} must be {}", Quoted(key), KEY.wanted));
        }
    }
    if map.pairs().iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        map.reject(Cause::TooLong, "keys and values together must be at most 256 KiB");
    }
}

pub fn selector(match_labels: At<Map<Text>>, expressions: At<List<LabelSelectorRequirement>>) {
    labels(match_labels);
    for expression in expressions.each() {
        let (operator, values) = (expression.operator(), expression.values());
        match operator.text() {
            "In" | "NotIn" if values.is_empty() => values.missing("In and NotIn need at least one value"),
            "Exists" | "DoesNotExist" if !values.is_empty() => {
                values.forbidden("Exists and DoesNotExist take no values");
            }
            "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
            _ => operator
                .invalid(format_args!("{} must be In, NotIn, Exists or DoesNotExist", operator.quoted())),
        }
        expression.key().or_empty().is_a(&KEY);
        for value in values.each() {
            value.is_a(&VALUE);
        }
    }
}

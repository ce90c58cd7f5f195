//! Properties over objects that are drawn from the declared shapes.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::json;

use super::*;
use crate::schema::shape::Shape;

const WORDS: [&str; 16] = [
    "",
    "a",
    "garden",
    "aws",
    "User",
    "IPv4",
    "IPv6",
    "1.33.1",
    "10.0.0.0/8",
    "AutoInPlaceUpdate",
    "ManualInPlaceUpdate",
    "NodeSwap",
    "230000+0100",
    "é/~\n",
    "50%",
    "rotate-ca-start;rollout-workers=a",
];
const LARGE: u64 = 9_007_199_254_740_993;

fn any_json() -> BoxedStrategy<Value> {
    let scalars = [
        json!(null),
        json!(true),
        json!(-1),
        json!(u64::MAX),
        json!(1e300),
        json!("é"),
        json!([null]),
        json!({"": {}}),
    ];
    select(scalars.to_vec()).boxed()
}

/// With `is_wild`, a value now and then has the wrong type.
fn value(shape: &'static Shape, is_wild: bool) -> BoxedStrategy<Value> {
    let among = |values: Value| select(values.as_array().unwrap().clone()).boxed();
    let fitting = match shape {
        Shape::Text => among(json!(WORDS)),
        Shape::Bool => among(json!([true, false])),
        Shape::Int32 | Shape::Int64 | Shape::Float => among(json!([0, 1, -1, 24, i32::MAX, i32::MIN])),
        Shape::Duration => among(json!(["0", "-1s", "1h", "-9223372036854775808ns"])),
        Shape::Quantity => among(json!([0.5, "-1e999", "1Gi"])),
        Shape::IntOrString => among(json!([0, i32::MIN, "x", "99999999999999999999999%"])),
        Shape::Any => any_json(),
        Shape::List(item) => prop::collection::vec(value(item, is_wild), 0..3).prop_map(Value::from).boxed(),
        Shape::Map(entry) => {
            let key = select([&WORDS[..], &["gardener.cloud/operation"]].concat());
            prop::collection::vec((key, value(entry, is_wild)), 0..3).prop_map(Value::from_iter).boxed()
        }
        Shape::Object(fields, _) => {
            let entry = |field: &'static crate::schema::shape::Field| {
                let given = prop_oneof![9 => value(field.shape, is_wild), 1 => Just(Value::Null)];
                prop::option::weighted(0.6, (Just(field.name), given))
            };
            let entries: Vec<_> = fields.iter().map(entry).collect();
            entries
                .prop_map(|entries| {
                    entries.into_iter().flatten().chain([("fromTheFuture", json!(LARGE))]).collect()
                })
                .boxed()
        }
    };
    if is_wild { prop_oneof![100 => fitting, 1 => any_json()].boxed() } else { fitting }
}

fn for_all_kinds(is_wild: bool, property: impl Fn(&ParentKind, &Value, ReviewInput)) {
    let catalog =
        Config::parse("shoots: {defaultDomain: example.com, exposure: SNI}", None).unwrap().catalog();
    let mut inputs = Inputs::default();
    lookup::assume("garden-dev", "dev", &mut inputs);
    for (kind, builtin) in catalog.kinds.iter().zip(crate::builtin::KINDS) {
        let settings = ProptestConfig {
            cases: 300,
            max_shrink_iters: 200,
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..Default::default()
        };
        let objects = value(builtin.crd.shape, is_wild);
        let run =
            TestRunner::new(settings).run(&(objects.clone(), prop::option::of(objects)), |(new, old)| {
                let (object, old) = (&tree(new.clone()), old.map(tree));
                property(
                    kind,
                    &new,
                    ReviewInput {
                        old: old.as_ref(),
                        name_entropy: "s",
                        ..ReviewInput::new(object, "garden-dev", &inputs)
                    },
                );
                Ok(())
            });
        run.unwrap();
    }
}

fn tree(value: Value) -> ParentObject<'static> {
    ParentObject::from_tree(std::borrow::Cow::Owned(value))
}

fn unknown_fields(value: &Value) -> usize {
    value.to_string().matches(&format!("\"fromTheFuture\":{LARGE}")).count()
}

#[test]
fn the_patch_gives_the_defaulted_object_and_loses_nothing() {
    for_all_kinds(false, |kind, given, input| {
        let defaulted = kind.defaulted(&input).unwrap();
        assert_eq!(unknown_fields(&defaulted), unknown_fields(given));
        let again = ReviewInput { object: &tree(defaulted), ..input };
        assert_eq!(kind.defaults(&again), Ok(Vec::new()));
        // The rules see what was filled into the typed object, so the two must agree.
        assert_eq!(kind.verdict(&again).violations, kind.verdict(&input).violations);
    });
}

#[test]
fn an_update_that_changes_nothing_is_never_refused() {
    for_all_kinds(false, |kind, _, input| {
        let stored = &tree(kind.defaulted(&ReviewInput { old: None, ..input }).unwrap());
        assert_eq!(kind.verdict(&ReviewInput { object: stored, old: Some(stored), ..input }).violations, []);
    });
}

#[test]
fn any_json_gets_an_answer() {
    for_all_kinds(true, |kind, given, input| {
        let violations = kind.verdict(&input).violations;
        if let Err(fault) = kind.defaulted(&input) {
            assert!(violations.contains(&fault));
            assert!(fault.field != "object" || !given.is_object(), "{fault}");
        }
    });
}

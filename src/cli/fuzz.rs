//! What the targets in `fuzz/` call. Each takes any bytes, and panics only on a fault of Trellis.

use std::{
    borrow::Cow,
    sync::{Arc, LazyLock},
};

use serde_json::Value;

use super::manifests::{self, Found};
use crate::{
    base::{ApiKind, Apis, Cursor, Duration, Object, Quantity, yaml},
    builtin::gardener::{profile, project::lookup, settings::Exposure},
    config::Config,
    definitions,
    model::{Catalog, Context, Inputs, ParentKind, ParentObject, ReviewInput},
    runtime::admission::review::Review,
};

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let mut config = Config { cluster_identity: "garden".into(), ..Config::default() };
    config.shoots.exposure = Exposure::Sni;
    config.shoots.default_domain = "example.com".into();
    config.shoots.internal_domain = "seed.example.com".into();
    config.shoots.proxy_protocol_filter = true;
    config.catalog()
});

struct EveryApi;

impl Apis for EveryApi {
    fn serves(&self, _: &ApiKind) -> bool {
        true
    }

    fn is_namespaced(&self, _: &ApiKind) -> Option<bool> {
        None
    }
}

static PROFILE: LazyLock<Option<Arc<Value>>> = LazyLock::new(|| {
    let example = yaml::parse(include_str!("../../examples/quickstart.yaml")).ok()?;
    example.into_iter().map(|document| Arc::new(document.value)).find(|one| one["kind"] == "CloudProfile")
});

/// Whether the object is allowed in a cluster that has no CloudProfile.
fn admit(kind: &ParentKind, object: &str, old: Option<&str>) -> bool {
    let (object, old) = (&ParentObject::from_text(object), old.map(ParentObject::from_text));
    assert!(PROFILE.is_some(), "the example has lost its CloudProfile");
    let [is_allowed, _] = [None, PROFILE.as_ref()].map(|profile| {
        let mut inputs = Inputs::default();
        lookup::assume(object.tree().namespace().unwrap_or_default(), "dev", &mut inputs);
        profile::assume(profile.into_iter(), &mut inputs);
        inputs.resolve_offline(
            &Default::default(),
            |id, inputs| {
                CATALOG.singletons.iter().find(|singleton| singleton.id() == *id)?.object(None, inputs)
            },
            |inputs| admit_with(kind, object, old.as_ref(), inputs),
        )
    });
    is_allowed
}

fn admit_with(kind: &ParentKind, object: &ParentObject, old: Option<&ParentObject>, inputs: &Inputs) -> bool {
    let namespace = object.tree().namespace().unwrap_or_default();
    let input = ReviewInput { old, name_entropy: "seed", ..ReviewInput::new(object, namespace, inputs) };
    let is_allowed = kind.verdict(&input).violations.is_empty();
    let Ok(parent) = object.whole_tree() else { return is_allowed };
    // The API server sends no key twice, and neither does the text of a tree.
    if let Ok(defaulted) = kind.defaulted(&input.with_object(&ParentObject::from_tree(Cow::Borrowed(parent))))
    {
        let again = kind.defaults(&input.with_object(&ParentObject::from_tree(Cow::Owned(defaulted))));
        assert!(inputs.is_incomplete() || again == Ok(Vec::new()), "a second pass gives the patch {again:?}");
    }
    if let Some(old) = old {
        kind.derives_alike(old, object);
    }
    // The reconciler derives from whatever is stored, valid or not.
    kind.derive(parent, &Context { own_namespace: "trellis-system", apis: &EveryApi, inputs });
    is_allowed
}

/// Whether it is a review of an allowed parent.
pub fn review(bytes: &[u8]) -> bool {
    Review::parse(bytes).is_ok_and(|review| {
        CATALOG
            .find(&review.kind.group, &review.kind.kind)
            .is_some_and(|kind| admit(kind, review.object(), review.old()))
    })
}

/// The number of allowed parents.
pub fn manifest(bytes: &[u8]) -> usize {
    let Ok(text) = manifests::decode(bytes.into()) else { return 0 };
    let mut allowed = 0;
    for piece in yaml::split(&text).into_iter().map(|range| &text[range]) {
        for document in yaml::parse(piece).unwrap_or_default() {
            yaml::line_column(piece, document.locate("spec.provider.workers[0].name").start);
            for (_, found) in manifests::objects(&CATALOG, document.value) {
                let Found::Parent(kind, parent) = found else { continue };
                yaml::to_yaml(&parent);
                allowed += usize::from(admit(&kind, &parent.to_string(), None));
            }
        }
    }
    allowed
}

/// Trellis's reader and serde_json agree on what is JSON.
pub fn json(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    assert_eq!(Cursor::whole(&text, |json| json.value().map(drop)).is_ok(), is_json, "{text}");
    let closes = Cursor::whole(&text, |json| json.unchecked_value().map(drop)).is_ok();
    assert!(closes || !is_json, "{text}");
    is_json
}

pub fn cron(bytes: &[u8]) -> bool {
    crate::base::cron::parse(&String::from_utf8_lossy(bytes)).is_ok()
}

pub fn duration(bytes: &[u8]) -> bool {
    let Some(duration) = Duration::parse(&String::from_utf8_lossy(bytes)) else { return false };
    assert_eq!(Duration::parse(&duration.to_string()), Some(duration));
    true
}

pub fn quantity(bytes: &[u8]) -> bool {
    let Some(quantity) = Quantity::parse(&String::from_utf8_lossy(bytes)) else { return false };
    assert_eq!(Quantity::parse(&quantity.to_string()), Some(quantity));
    true
}

/// A configuration loads or is refused. One that loads can derive for a Namespace and a Team.
pub fn config(bytes: &[u8]) -> bool {
    let Ok(config) = Config::parse(&String::from_utf8_lossy(bytes), None) else { return false };
    for kind in config.catalog().kinds.iter().filter(|kind| kind.is_declared()) {
        let parent = kind.api().object(
            kind.namespaced.then_some("shop"),
            "web",
            serde_json::json!({"spec": {"stages": ["dev"]}}),
        );
        Inputs::default().resolve_offline(
            &Default::default(),
            |_, _| None,
            |inputs| {
                let context = Context { own_namespace: "trellis-system", apis: &EveryApi, inputs };
                (kind.audit(&parent, &context), kind.derive(&parent, &context))
            },
        );
    }
    true
}

pub fn template(bytes: &[u8]) {
    definitions::fuzz_template(&String::from_utf8_lossy(bytes));
}

/// Whether every rule is translated. Whatever is printed must load.
pub fn import(bytes: &[u8]) -> bool {
    let documents = yaml::parse(&String::from_utf8_lossy(bytes)).unwrap_or_default();
    let documents: Vec<_> = documents.into_iter().map(|document| document.value).collect();
    let Ok(values) = super::import::translate(&documents) else { return false };
    let loaded = Config::load(vec![(String::new(), values.to_yaml())], true, None);
    assert_eq!(loaded.err().map(|error| error.0), None);
    values.omissions.is_empty()
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    /// A rule that waits for an input allows everything, and would leave the fuzzer nothing to explore.
    #[test]
    fn the_rules_of_a_shoot_are_reached() {
        let seed = include_str!("../../fuzz/seeds/review/shoot.json");
        assert!(super::review(seed.as_bytes()));
        assert!(!super::review(
            seed.replace(r#""name":"web""#, r#""name":"a--b""#).replace("UPDATE", "CREATE").as_bytes()
        ));
    }

    /// Each seed must be accepted, or the fuzzer would start far from the code behind the parser.
    #[test]
    fn seeds_are_accepted_and_their_prefixes_answered() {
        let run = |name: &str, target: fn(&[u8]) -> bool| {
            for entry in
                fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(name)).unwrap()
            {
                let seed = fs::read(entry.unwrap().path()).unwrap();
                assert!(target(&seed), "{name}: {}", String::from_utf8_lossy(&seed));
                (0..seed.len()).step_by(1 + seed.len() / 100).for_each(|end| _ = target(&seed[..end]));
            }
        };
        run("review", super::review);
        run("manifest", |bytes| super::manifest(bytes) == 2);
        run("config", super::config);
        run("import", super::import);
        run("json", super::json);
        run("cron", super::cron);
        run("duration", super::duration);
        run("quantity", super::quantity);
        run("template", |bytes| {
            super::template(bytes);
            true
        });
    }
}

//! JSON text with its commonest phrases replaced by one byte each, for the caches.
//!
//! Compact JSON has no control character, so those can stand for the phrases.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

use crate::json::decode;

/// A phrase stands before any that it begins with.
const PHRASES: [&str; 24] = [
    r#""app.kubernetes.io/managed-by":"trellis""#,
    r#""trellis.garden/definition":"builtin:"#,
    r#""trellis.garden/digest":""#,
    r#""trellis.garden/labels":""#,
    r#""trellis.garden/parent":""#,
    r#""trellis.garden/parent-uid":""#,
    "trellis.garden/",
    "Project.cloud.kubexcloud.com/",
    ".gardener.cloud/",
    r#""metadata":{"annotations":{"#,
    r#""creationTimestamp":""#,
    r#""resourceVersion":""#,
    r#""observedGeneration":"#,
    r#""generation":"#,
    r#""lastTransitionTime":""#,
    r#""lastUpdateTime":""#,
    r#""reason":"Ready","status":"True","type":"CompanionsReady""#,
    r#""spec":{"finalizers":["kubernetes"]},"status":{"phase":"Active"}"#,
    "allow-from-same-namespace-and-ingress",
    r#"{"endpointSelector":{},"ingress":[{"fromEndpoints":[{"matchLabels":{"k8s:io.kubernetes.pod.namespace":""#,
    r#""kubernetes.io/metadata.name":""#,
    r#""namespace":""#,
    "kxc-proj-",
    "kube-apiserver",
];

pub struct Packed(Box<str>);

impl Packed {
    pub fn new(object: &Value) -> Self {
        static FINDER: LazyLock<Option<AhoCorasick>> =
            LazyLock::new(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(PHRASES).ok());
        let json = object.to_string();
        let Some(finder) = &*FINDER else { return Self(json.into()) };
        let mut packed = String::with_capacity(json.len());
        finder.replace_all_with(&json, &mut packed, |found, _, packed| {
            packed.extend(char::from_u32(found.pattern().as_u32()));
            true
        });
        // Copied, not shrunk: the allocator would keep the larger block.
        Self(packed.as_str().into())
    }

    pub fn unpack(&self) -> Option<Value> {
        let mut json = Vec::with_capacity(self.0.len() * 2);
        for byte in self.0.bytes() {
            match PHRASES.get(usize::from(byte)) {
                Some(phrase) => json.extend_from_slice(phrase.as_bytes()),
                None => json.push(byte),
            }
        }
        decode(&json).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::companion::testing::Case;

    #[test]
    fn any_text_comes_back_and_a_companion_shrinks() {
        let controls: String = ('\0'..='\u{a0}').collect();
        let hostile = json!({&controls: PHRASES, "all": PHRASES.concat(), "namespace": controls});
        assert_eq!(Packed::new(&hostile).unpack(), Some(hostile));

        let policy = Case::kubexcloud("dev").serving_all().confirmed("CiliumNetworkPolicy");
        let packed = Packed::new(&policy);
        assert!(packed.0.len() * 2 < policy.to_string().len());
        assert_eq!(packed.unpack(), Some(policy));
    }
}

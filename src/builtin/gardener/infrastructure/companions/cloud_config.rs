//! The AWS cloud provider's configuration file, from what the extension reports.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::CLOUD_PROVIDER_CONFIG_GROUP;
use crate::{
    base::{CONFIG_MAP, NAMESPACE, Object},
    builtin::{BuiltinContext, BuiltinDesired, gardener::shoot::SHOOT},
    model::{Desired, ParentKey, marks},
};

pub const NAME: &str = "cloud-provider-config";
pub const KEY: &str = "cloudprovider.conf";

pub fn derive(infrastructure: &Value, home: &str, context: &BuiltinContext, desired: &mut Desired) {
    let vpc = &infrastructure["status"]["providerStatus"]["vpc"];
    let subnet = ["public", "internal", "nodes"]
        .iter()
        .find_map(|purpose| vpc.items("/subnets").iter().find(|subnet| subnet["purpose"] == *purpose))
        .unwrap_or(&Value::Null);
    let first_zone = || infrastructure.items("/spec/providerConfig/networks/zones").first()?.text("/name");
    // With an empty value the consumer would fall back to the seed's own EC2 metadata.
    let (Some(vpc), Some(id), Some(zone)) =
        (vpc.text("/id"), subnet.text("/id"), subnet.text("/zone").or_else(first_zone))
    else {
        let message =
            format!("ConfigMap {NAME} waits for a VPC and a subnet with its zone in status.providerStatus");
        return desired.wait(&CLOUD_PROVIDER_CONFIG_GROUP, message);
    };
    match file(vpc, id, zone, home).map(|text| text + &ip_families(infrastructure, home, context)) {
        Ok(text) => desired.add(&CLOUD_PROVIDER_CONFIG_GROUP, CONFIG_MAP.object(Some(home), NAME, json!({"data": {KEY: text}}))),
        Err(value) => desired.fail(
            &CLOUD_PROVIDER_CONFIG_GROUP,
            format!("ConfigMap {NAME} cannot hold {value:?} from status.providerStatus: it has an unprintable character"),
        ),
    }
}

/// Without these lines a node gets only IPv4 addresses. Where the Shoot is not in this cluster, the ranges that the
/// extension reports tell its families.
fn ip_families(infrastructure: &Value, home: &str, context: &BuiltinContext) -> String {
    let ranges = ["nodes", "pods", "services"]
        .into_iter()
        .flat_map(|list| infrastructure["status"]["networking"][list].as_array());
    let reported = ranges
        .flatten()
        .filter_map(Value::as_str)
        .map(|range| if range.contains(':') { "IPv6" } else { "IPv4" });
    let families: Vec<_> = match shoot_of(home, context) {
        Some(shoot) => shoot.items("/spec/networking/ipFamilies").iter().filter_map(Value::as_str).collect(),
        None => reported.collect(),
    };
    let lines =
        ["IPv4", "IPv6"].into_iter().filter(|family| families.contains(family) && families.contains(&"IPv6"));
    lines.map(|family| format!("NodeIPFamilies=\"{}\"\n", family.to_lowercase())).collect()
}

fn shoot_of<'a>(home: &str, context: &BuiltinContext<'a>) -> Option<&'a Value> {
    let home =
        context.settings.shoots.enabled.then(|| context.inputs.found(&NAMESPACE.named(None, home)))??;
    let key = ParentKey::from_mark(marks::parent_of(home)?);
    let (_, namespace, name) =
        key.parts().filter(|(_, namespace, name)| ParentKey::new(&SHOOT, *namespace, name) == key)?;
    context.inputs.found(&SHOOT.named(namespace, name))
}

fn file<'a>(vpc: &'a str, subnet: &'a str, zone: &'a str, cluster: &'a str) -> Result<String, &'a str> {
    let (vpc, subnet, zone, cluster) = (quote(vpc)?, quote(subnet)?, quote(zone)?, quote(cluster)?);
    Ok(format!(
        "[Global]\nVPC={vpc}\nSubnetID={subnet}\nDisableSecurityGroupIngress=true\n\
         KubernetesClusterTag={cluster}\nKubernetesClusterID={cluster}\nZone={zone}\n"
    ))
}

/// The consumer's parser, gcfg, knows four escapes, and refuses the whole file for any other.
fn quote(value: &str) -> Result<String, &str> {
    static PRINTABLE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\A[\pL\pM\pN\pP\pS \n\t]*\z").ok());
    let plain = value.bytes().all(|byte| byte.is_ascii_graphic());
    if !plain && !PRINTABLE.as_ref().is_some_and(|printable| printable.is_match(value)) {
        return Err(value);
    }
    Ok(format!(
        "\"{}\"",
        value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\t', r"\t")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin::testing::Case;

    #[test]
    fn four_characters_are_escaped_and_unprintable_ones_refused() {
        assert_eq!(quote("a \"b\" \\ ;#='é\n\t").unwrap(), r#""a \"b\" \\ ;#='é\n\t""#);
        for bad in ["\r", "\0", "\x7f", "\u{a0}", "\u{200b}"] {
            assert_eq!(quote(bad), Err(bad));
        }
    }

    #[test]
    fn it_waits_for_every_value_and_prefers_a_public_subnet() {
        let with = |vpc: Value| {
            let mut case = Case::infrastructure("aws");
            case.parent["status"] = json!({"providerStatus": {"vpc": vpc}});
            case.derive()
        };
        for incomplete in [
            json!(null),
            json!({"id": "vpc-1", "subnets": []}),
            json!({"id": "vpc-1", "subnets": [{"id": "s", "purpose": "public"}]}),
        ] {
            let desired = with(incomplete);
            assert!(desired.companions.is_empty() && desired.waiting[0].message.contains("providerStatus"));
        }
        let subnets = json!([{"id": "s-n", "purpose": "nodes", "zone": "a"}, {"id": "s-p", "purpose": "public", "zone": "b"}]);
        let desired = with(json!({"id": "vpc-1", "subnets": subnets}));
        assert_eq!(
            desired.companions[0].object["data"][KEY],
            "[Global]\nVPC=\"vpc-1\"\nSubnetID=\"s-p\"\nDisableSecurityGroupIngress=true\n\
             KubernetesClusterTag=\"shoot--dev--web\"\nKubernetesClusterID=\"shoot--dev--web\"\nZone=\"b\"\n"
        );
    }
}

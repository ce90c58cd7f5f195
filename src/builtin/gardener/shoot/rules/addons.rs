//! `spec.addons`

use crate::{
    base::{Cause, names},
    builtin::gardener::shoot::types::{NginxIngress, ShootSpec},
    schema::At,
};

const MAX_CONFIG_BYTES: usize = 1 << 20;

pub fn check(spec: At<ShootSpec>) {
    let addons = spec.addons();
    if addons.gone_since(35, spec.effective_version(), "remove it, and install the add-ons yourself") {
        return;
    }
    let (nginx, dashboard) = (addons.nginx_ingress(), addons.kubernetes_dashboard());
    let any_enabled = nginx.enabled().is_true() || dashboard.enabled().is_true();
    addons.not_when(
        any_enabled && spec.purpose().text() != "evaluation",
        "can be enabled only with the purpose evaluation",
    );
    if nginx.enabled().is_true() {
        nginx_ingress(nginx);
    }
    if dashboard.enabled().is_true() {
        dashboard.authentication_mode().one_of(&["token"]);
    }
}

fn nginx_ingress(nginx: At<NginxIngress>) {
    for source in nginx.load_balancer_source_ranges().each() {
        match source.range().map(|range| range.cidr.to_string()) {
            Some(shortest) if shortest == source.text() => {}
            Some(shortest) => source.invalid(format_args!("{} must be written {shortest}", source.quoted())),
            None => _ = source.clean_range(),
        }
    }
    let config = nginx.config();
    for (key, _) in config.pairs() {
        if !(1..=253).contains(&key.len())
            || !names::is_made_of(key, "-_.")
            || key == "."
            || key.starts_with("..")
        {
            config
                .entry(key)
                .invalid("the key must be 1 to 253 letters, digits, '-', '_' or '.', and no relative path");
        }
    }
    if config.pairs().iter().map(|(_, value)| value.len()).sum::<usize>() > MAX_CONFIG_BYTES {
        config.reject(Cause::TooLong, "the values together must be at most 1 MiB");
    }
    nginx.external_traffic_policy().one_of(&["Cluster", "Local"]);
}

//! `spec.kubernetes.kubelet`, and the same in a pool.

use std::{cell::OnceCell, sync::LazyLock};

use regex::Regex;

use super::releases::{self, NEWEST, OLDEST};
use crate::{
    base::{Duration, Quantity, Violation, names},
    builtin::gardener::shoot::types::KubeletConfig,
    schema::{At, Report, Scope, Version},
};

const PULL_POLICY_SINCE: u32 = 35;
const ALLOWLIST_POLICY: &str = "NeverVerifyAllowlistedImages";

pub fn check(kubelet: At<KubeletConfig>, version: Version) {
    if !kubelet.is_set() {
        return;
    }
    releases::feature_gates(kubelet.feature_gates(), version);
    kubelet.max_pods().not_negative();
    kubelet.pod_pids_limit().at_least(100);
    kubelet.cpu_manager_policy().one_of(&["none", "static"]);
    kubelet.container_log_max_size().not_negative();
    kubelet.container_log_max_files().at_least(2);
    kubelet.streaming_connection_idle_timeout().between(Duration::seconds(30), Duration::hours(4));
    let reserved = kubelet.kube_reserved();
    for amount in [reserved.cpu(), reserved.memory(), reserved.ephemeral_storage(), reserved.pid()] {
        amount.not_negative();
    }
    eviction(kubelet);
    images(kubelet);
    pull_credentials(kubelet, version);
    swap(kubelet);
}

/// The Shoot's settings, which each pool without its own runs on the pool's version. They are
/// examined once for each release, not once for each pool.
pub struct Inherited<'a> {
    settings: Option<&'a KubeletConfig>,
    /// For each release that the tables know, and for those before and after.
    found: [OnceCell<Vec<Violation>>; (NEWEST - OLDEST + 3) as usize],
}

impl<'a> Inherited<'a> {
    pub fn new(settings: At<'a, KubeletConfig>) -> Self {
        Self { settings: settings.get(), found: Default::default() }
    }

    pub fn check(&self, at: At<KubeletConfig>, version: Version) {
        let release = version.minor().clamp(OLDEST - 1, NEWEST + 1) + 1 - OLDEST;
        at.relay(self.found[release as usize].get_or_init(|| {
            let report = Report::default();
            check(Scope::of("", self.settings, &report).root(), version);
            report.take()
        }));
    }
}

/// The number before the `%`. One too large to hold counts as the largest.
pub fn percent(text: &str) -> Option<u64> {
    text.strip_suffix('%')
        .filter(|digits| names::is_digits(digits))
        .map(|digits| digits.parse().unwrap_or(u64::MAX))
}

fn eviction(kubelet: At<KubeletConfig>) {
    // Gardener never checks `nodeFSInodesFree`.
    macro_rules! signals {
        ($of:expr) => {{
            let of = $of;
            [
                of.memory_available(),
                of.image_fs_available(),
                of.image_fs_inodes_free(),
                of.node_fs_available(),
            ]
        }};
    }
    for threshold in
        [kubelet.eviction_hard(), kubelet.eviction_soft()].into_iter().flat_map(|of| signals!(of))
    {
        threshold.check("a quantity from 0 such as 200Mi, or a whole percentage up to 100%", |text| {
            percent(text).is_some_and(|share| share <= 100)
                || Quantity::parse(text).is_some_and(|amount| amount >= Quantity::default())
        });
    }
    signals!(kubelet.eviction_minimum_reclaim()).into_iter().for_each(At::not_negative);
    signals!(kubelet.eviction_soft_grace_period()).into_iter().for_each(At::not_negative);
    kubelet.eviction_max_pod_grace_period().not_negative();
    kubelet.eviction_pressure_transition_period().not_negative();
}

fn images(kubelet: At<KubeletConfig>) {
    kubelet.registry_pull_qps().not_negative();
    kubelet.registry_burst().not_negative();
    for age in [kubelet.image_minimum_gc_age(), kubelet.image_maximum_gc_age()] {
        // Gardener looks at whole seconds.
        age.must_be("at least 0s", |age| age > Duration::seconds(-1));
    }
    let (low, high) = (kubelet.image_gc_low_threshold_percent(), kubelet.image_gc_high_threshold_percent());
    low.between(0, 100);
    high.between(0, 100);
    if let Some((given, limit)) = low.get().zip(high.get()).filter(|(low, high)| low >= high) {
        low.forbidden(format_args!("must be below imageGCHighThresholdPercent ({limit}), not {given}"));
    }
    let pulls = kubelet.max_parallel_image_pulls();
    pulls.at_least(1);
    let is_serial = kubelet.serialize_image_pulls().is_true();
    pulls.not_when(pulls.or_zero() > 1 && is_serial, "can be above 1 only if serializeImagePulls is false");
}

fn pull_credentials(kubelet: At<KubeletConfig>, version: Version) {
    let policy = kubelet.image_pull_credentials_verification_policy();
    policy.not_when(!version.since(PULL_POLICY_SINCE), "needs Kubernetes 1.35 or newer");
    let is_off = kubelet.feature_gates().entry("KubeletEnsureSecretPulledImages").is_false();
    policy.not_when(is_off, "needs the feature gate KubeletEnsureSecretPulledImages, which is turned off");
    policy.one_of(&["NeverVerify", "NeverVerifyPreloadedImages", ALLOWLIST_POLICY, "AlwaysVerify"]);

    let allowlist = kubelet.preloaded_images_verification_allowlist();
    let wrong_policy = "needs the imagePullCredentialsVerificationPolicy NeverVerifyAllowlistedImages";
    if !allowlist.not_when(policy.text() != ALLOWLIST_POLICY, wrong_policy) {
        for pattern in allowlist.each() {
            pattern
                .check("an image name without tag or digest, or a prefix that ends in /*", is_image_pattern);
        }
    }
}

fn is_image_pattern(text: &str) -> bool {
    static IMAGE_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let (label, part) = ("[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?", "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*");
        Regex::new(&format!(r"^(({label}(\.{label})*|\[[a-fA-F0-9:]+\])(:[0-9]+)?/)?{part}(/{part})*$")).ok()
    });
    match text.strip_suffix("/*") {
        Some(prefix) => !prefix.is_empty() && !prefix.contains('*') && text.trim() == text,
        None => text.len() <= 255 && IMAGE_NAME.as_ref().is_some_and(|name| name.is_match(text)),
    }
}

fn swap(kubelet: At<KubeletConfig>) {
    let swap = kubelet.memory_swap();
    swap.not_when(kubelet.fail_swap_on().is_true(), "needs failSwapOn: false");
    let behavior = swap.swap_behavior().one_of(&["NoSwap", "LimitedSwap"]);
    let has_gate = kubelet.feature_gates().entry("NodeSwap").is_true();
    swap.not_when(behavior.is_set() && !has_gate, "a swapBehavior needs featureGates.NodeSwap: true");
}

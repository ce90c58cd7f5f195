//! Whether the Shoot is in a state for an operation. Only a Gardener writes that state.

use std::collections::HashMap;

use super::list::{Credential::*, Operation, ROLLOUT, Requests, Rotation, Step::*};
use crate::{
    base::Quoted,
    builtin::gardener::shoot::types::{ShootSpec, Status},
    schema::{At, Seen, Text},
};

pub fn awake_and_encrypted(requests: &Requests, spec: At<ShootSpec>, status: At<Status>) {
    let awaits_encryption = spec.awaits_encryption(status);
    for (text, operation) in &requests.entries {
        if (operation.is_awake_only() || matches!(operation, Operation::Rollout(_)))
            && spec.is_hibernated(status)
        {
            requests.at.forbidden(format_args!("{} needs a Shoot that is awake", Quoted(text)));
        }
        if awaits_encryption
            && matches!(operation, Operation::Rotate(Rotation(All, Start) | Rotation(Etcd, Start | Whole)))
        {
            requests
                .at
                .forbidden(format_args!("{text} must wait until the status reports the encrypted resources"));
        }
    }
}

pub fn phases_and_pools(requests: &Requests, spec: At<ShootSpec>, status: At<Status>) {
    for rotation in requests.rotations() {
        if let Some(obstacle) = obstacle(rotation, spec, status) {
            requests.at.forbidden(format_args!("{rotation} {obstacle}"));
        }
    }
    let in_place =
        spec.provider().workers().each().map(|pool| (pool.name().text(), pool.is_in_place())).collect();
    let rotation = status.credentials().rotation();
    let phases =
        [rotation.certificate_authorities(), rotation.service_account_key()].map(|of| of.phase().text());
    for &(text, operation) in &requests.entries {
        let Operation::Rollout(name) = operation else { continue };
        if name != ROLLOUT && !phases.contains(&"WaitingForWorkersRollout") {
            requests
                .at
                .forbidden(format_args!("{name} needs a rotation in the phase WaitingForWorkersRollout"));
        }
        let pools = text.strip_prefix(name).and_then(|rest| rest.strip_prefix('=')).unwrap_or(text);
        rollout(requests.at, name, pools, &in_place);
    }
}

fn obstacle(
    Rotation(credential, step): Rotation,
    spec: At<ShootSpec>,
    status: At<Status>,
) -> Option<&'static str> {
    let rotation = status.credentials().rotation();
    // From 1.34 the rotation of etcd's key completes by itself.
    let skips_etcd = credential == All && step == Complete && spec.effective_version().since(34);
    let all = [
        (Ca, rotation.certificate_authorities()),
        (ServiceAccountKey, rotation.service_account_key()),
        (Etcd, rotation.etcd_encryption_key()),
    ];
    let concerned =
        all.into_iter().filter(|(own, _)| [*own, All].contains(&credential) && !(*own == Etcd && skips_etcd));
    let mut phases = concerned.map(|(_, rotation)| rotation.phase().text());
    let pending = status.in_place_updates().pending_worker_updates();
    if step == Complete {
        phases.any(|phase| phase != "Prepared").then_some("needs a rotation in the phase Prepared")
    } else if !status.is_ready() {
        Some("needs a Shoot that a Gardener has created, as status.lastOperation shows")
    } else if phases.any(|phase| !matches!(phase, "" | "Completed")) {
        Some("must wait until the running rotation is completed")
    } else {
        let has_pending =
            !pending.auto_in_place_update().is_empty() || !pending.manual_in_place_update().is_empty();
        (has_pending && credential != Etcd).then_some("must wait for the pending in-place updates")
    }
}

/// `in_place` says for each pool whether it is updated in place.
fn rollout(at: At<Text>, name: &str, pools: &str, in_place: &HashMap<&str, bool>) {
    if name == ROLLOUT && pools == "*" {
        return;
    }
    let mut seen = Seen::default();
    for pool in pools.split(',') {
        if pool.is_empty() {
            at.missing(format_args!("{name} needs pool names, as in {name}=a,b"));
        } else if pool == "*" && name == ROLLOUT {
            at.forbidden("* stands for all pools, and cannot be combined with names");
        }
        if seen.repeats(pool) {
            at.repeated(format_args!("the pool {}", Quoted(pool)));
        }
        match in_place.get(pool) {
            None => at.invalid(format_args!(
                "{} is no pool of this Shoot: write {name}=<pool>,<pool>",
                Quoted(pool)
            )),
            Some(true) if name == ROLLOUT => {
                at.invalid(format_args!("{} is updated in place, not rolled", Quoted(pool)))
            }
            Some(_) => {}
        }
    }
}

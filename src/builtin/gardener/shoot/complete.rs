//! Trellis's own defaults for a Shoot, and what an update keeps of the stored one.

use super::{facts::Stack, rules::homes, types::*};
use crate::{
    base::names,
    builtin::{Circumstances, common::metadata},
    schema::{At, Slot},
};

pub fn complete(shoot: &mut Slot<Shoot>, old: Option<At<Shoot>>, circumstances: &Circumstances) {
    let room = circumstances
        .project
        .map_or(homes::LONGEST_NAMES, |project| homes::LONGEST_NAMES.saturating_sub(project.len()));
    metadata::settle_name(shoot.metadata(), circumstances.name_entropy, room);
    if let Some(domain) = shoot.read(|shoot| domain(shoot, old, circumstances)) {
        shoot.spec().dns().domain().fill(domain.as_str());
    }
    if let Some(old) = old {
        carry_over(shoot.spec(), old.spec());
    }
}

fn domain(shoot: At<Shoot>, old: Option<At<Shoot>>, circumstances: &Circumstances) -> Option<String> {
    let (name, dns, settings) =
        (shoot.metadata().name().text(), shoot.spec().dns(), &circumstances.settings.shoots);
    if dns.domain().is_set() {
        return None;
    }
    if let Some(stored) = old.and_then(|old| old.spec().dns().domain().get()) {
        // It may have been filled in under an earlier `defaultDomain`.
        let project = homes::project_in(stored, name)?;
        let was_defaulted = match circumstances.project {
            Some(known) => known == project,
            None => settings.default_domain_of(name, project).as_deref() == Some(stored),
        };
        return was_defaulted.then(|| stored.to_string());
    }
    if shoot.metadata().is_deleting() || dns.primary().r#type().text() == "unmanaged" {
        return None;
    }
    settings.default_domain_of(name, circumstances.project?).filter(|domain| names::is_subdomain(domain))
}

/// Defaults that could come out differently a second time.
fn carry_over(mut spec: Slot<ShootSpec>, old: At<ShootSpec>) {
    if let Some(mut window) = spec.maintenance().time_window().if_absent() {
        let stored = old.maintenance().time_window();
        window.begin().fill(stored.begin().text());
        window.end().fill(stored.end().text());
    }
    // The mask follows `maxPods`, which may change, while the mask may not.
    let is_ipv6 = old.stack() == Stack::Ipv6;
    if let Some(&mask) = old.kubernetes().kube_controller_manager().node_cidr_mask_size().get()
        && !is_ipv6
        && spec.read(|spec| !spec.is_workerless() && spec.stack() != Stack::Ipv6)
    {
        spec.kubernetes().kube_controller_manager().node_cidr_mask_size().fill(mask);
    }
}

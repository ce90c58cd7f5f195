//! A pool's `providerConfig` on AWS.

use super::{decoded, networks::id};
use crate::{
    base::{Quantity, names},
    builtin::gardener::shoot::types::Worker,
    schema::{At, List, Map, Report, Scope, Seen, Text, shape::shapes},
};

shapes! {
    struct WorkerConfig: Refused {
        api_version: Text,
        kind: Text,
        node_template: NodeTemplate,
        volume: Volume,
        data_volumes: List<DataVolume>,
        iam_instance_profile: IamInstanceProfile,
        instance_metadata_options: InstanceMetadataOptions,
        cpu_options: CpuOptions,
        capacity_reservation: CapacityReservation,
        network_interfaces: List<NetworkInterface>,
        placement: Placement,
        instance_market_options: InstanceMarketOptions,
    }

    struct NodeTemplate: Refused {
        capacity: Map<Quantity>,
        virtual_capacity: Map<Quantity>,
    }

    struct Volume: Refused {
        iops: i32,
        throughput: i32,
    }

    struct DataVolume: Refused {
        name: Text,
        iops: i32,
        throughput: i32,
        snapshot_id as "snapshotID": Text,
    }

    struct IamInstanceProfile: Refused {
        name: Text,
        arn: Text,
    }

    struct InstanceMetadataOptions: Refused {
        http_tokens: Text,
        http_put_response_hop_limit: i32,
    }

    struct CpuOptions: Refused {
        core_count: i32,
        threads_per_core: i32,
        amd_sev_snp: Text,
    }

    struct CapacityReservation: Refused {
        capacity_reservation_preference: Text,
        capacity_reservation_id: Text,
        capacity_reservation_resource_group_arn: Text,
    }

    struct NetworkInterface: Refused {
        network_card_index: i64,
        network_card_index_range: IndexRange,
        device_index: i64,
        device_index_range: IndexRange,
        r#type: Text,
        description: Text,
        subnet_id as "subnetID": Text,
        associate_public_ip_address as "associatePublicIPAddress": bool,
        delete_on_termination: bool,
        ipv6_address_count: i64,
        primary_ipv6: bool,
    }

    struct IndexRange: Refused {
        from: i64,
        to: i64,
    }

    struct Placement: Refused {
        group_id: Text,
        tenancy: Text,
        host_id: Text,
        partition_number: i64,
        affinity: Text,
    }

    struct InstanceMarketOptions: Refused {
        market_type: Text,
    }
}

pub fn check(pool: At<Worker>) {
    let field = pool.provider_config();
    let Some(config) =
        decoded(field, "WorkerConfig", false, |config: &WorkerConfig| [&config.api_version, &config.kind])
    else {
        return;
    };
    let report = Report::default();
    let scope = Scope::new("", &config, &report);
    let config = scope.root();
    volumes(config, pool);
    instance_profile(config.iam_instance_profile());
    node_template(config.node_template());
    config.instance_metadata_options().http_put_response_hop_limit().between(1, 64);
    config
        .instance_metadata_options()
        .http_tokens()
        .check("required or optional", |text| matches!(text, "required" | "optional"));
    cpu(config.cpu_options());
    reservation(config.capacity_reservation());
    config.network_interfaces().each().for_each(interface);
    placement(config.placement());
    if let Some(market) = config.instance_market_options().if_set() {
        market.market_type().or_empty().one_of(&[
            "spot",
            "capacity-block",
            "interruptible-capacity-reservation",
        ]);
    }
    field.relay(&report.take());
}

fn performance(iops: At<i32>, throughput: At<i32>, volume_type: &str) {
    if volume_type == "io1" && !iops.is_set() {
        iops.missing("is required for a volume of type io1");
    }
    iops.not_when(iops.or_zero() <= 0, "must be greater than 0");
    throughput.positive();
}

fn volumes(config: At<WorkerConfig>, pool: At<Worker>) {
    if let Some(volume_type) = pool.volume().r#type().get() {
        performance(config.volume().iops(), config.volume().throughput(), volume_type);
    }
    let (settings, mut typed) = (config.data_volumes(), Seen::default());
    let by_name: std::collections::HashMap<_, _> =
        settings.each().rev().map(|one| (one.name().text(), one.get())).collect();
    for (index, volume) in
        pool.data_volumes().each().enumerate().filter(|(_, volume)| volume.r#type().is_set())
    {
        typed.repeats(volume.name().text());
        // Gardener reports these under the index that the volume has in the pool.
        let own = settings.child(index, by_name.get(volume.name().text()).copied().flatten());
        performance(own.iops(), own.throughput(), volume.r#type().text());
    }
    let mut seen = Seen::default();
    for one in settings.each() {
        one.name()
            .or_empty()
            .check("the name of one of the pool's dataVolumes", |name| typed.contains(&name))
            .unique(&mut seen);
        if !one.snapshot_id().is_empty() {
            id(one.snapshot_id(), "snap-");
        }
    }
}

fn instance_profile(profile: At<IamInstanceProfile>) {
    if profile.is_set() && profile.name().is_set() == profile.arn().is_set() {
        profile.invalid("needs either name or arn");
    }
    if let Some(name) = profile.name().if_set() {
        name.required().check("at most 128 letters, digits or _+=,.@-", |name| {
            name.len() <= 128 && names::is_made_of(name, "_+=,.@-")
        });
    }
    profile.arn().check("an ARN of at most 255 characters", |arn| {
        arn.is_empty()
            || (arn.len() <= 255
                && arn
                    .strip_prefix("arn:")
                    .is_some_and(|rest| !rest.is_empty() && names::is_made_of(rest, "_+=,.@- /:")))
    });
}

fn node_template(template: At<NodeTemplate>) {
    let known =
        template.capacity().entries().filter(|(resource, _)| matches!(*resource, "cpu" | "gpu" | "memory"));
    known.for_each(|(_, amount)| amount.not_negative());
    for (_, amount) in template.virtual_capacity().entries() {
        amount.not_negative();
        amount.must_be("a whole number", Quantity::is_whole);
    }
}

fn cpu(options: At<CpuOptions>) {
    options.amd_sev_snp().one_of(&["enabled", "disabled"]);
    match (options.core_count().is_set(), options.threads_per_core().is_set()) {
        (false, true) => options.core_count().missing("is required with threadsPerCore"),
        (true, false) => options.threads_per_core().missing("is required with coreCount"),
        _ => options.threads_per_core().between(1, 2),
    }
}

fn reservation(reservation: At<CapacityReservation>) {
    const ONLY: &str = "capacity-reservations-only";
    let (own_id, group) =
        (reservation.capacity_reservation_id(), reservation.capacity_reservation_resource_group_arn());
    let preference = reservation.capacity_reservation_preference().one_of(&["open", "none", ONLY]);
    preference.not_when(
        preference.text() != ONLY && (own_id.is_set() || group.is_set()),
        "must be capacity-reservations-only, or left out, beside an ID or a group",
    );
    if own_id.is_set() {
        id(own_id, "cr-")
            .not_when(group.is_set(), "cannot be used beside capacityReservationResourceGroupArn: keep one");
    }
    if group.is_set() {
        group.required().check("an ARN such as arn:aws:resource-groups:eu-west-1:123456789012:group/name", |arn| {
            matches!(arn.splitn(4, ':').collect::<Vec<_>>()[..], ["arn", partition, "resource-groups", rest] if !partition.is_empty() && !rest.is_empty())
        });
    }
}

fn interface(interface: At<NetworkInterface>) {
    let (card, cards, device, devices) = (
        interface.network_card_index(),
        interface.network_card_index_range(),
        interface.device_index(),
        interface.device_index_range(),
    );
    if card.is_set() && cards.is_set() {
        interface.invalid("use either networkCardIndex or networkCardIndexRange");
    }
    if device.is_set() && devices.is_set() {
        interface.invalid("use either deviceIndex or deviceIndexRange");
    }
    let kind = interface.r#type().one_of(&["interface", "efa", "efa-only"]);
    let is_primary = card.or_zero() == 0
        && cards.from().or_zero() == 0
        && device.or_zero() == 0
        && devices.from().or_zero() == 0;
    kind.check("another type than efa-only on card 0 and device 0", |kind| kind != "efa-only" || !is_primary);
    card.not_negative();
    device.not_negative();
    let length =
        |range: At<IndexRange>| i128::from(range.to().or_zero()) - i128::from(range.from().or_zero());
    for range in [cards, devices] {
        range.from().not_negative();
        if length(range) < 0 {
            range.invalid("from must not be above to");
        }
    }
    if devices.is_set() && (!cards.is_set() || length(cards) != length(devices)) {
        devices.invalid("needs a networkCardIndexRange of the same length");
    }
}

fn placement(placement: At<Placement>) {
    let tenancy = placement.tenancy().one_of(&["default", "dedicated", "host"]);
    placement.affinity().one_of(&["default", "host"]);
    placement.host_id().not_when(tenancy.text() != "host", "needs the tenancy host");
    placement.partition_number().at_least(1);
}

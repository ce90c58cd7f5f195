//! The Shoot and the top of its `spec`.

use super::{Kubernetes, Status, Worker};
use crate::{
    base::Duration,
    builtin::common::{
        CrossVersionObjectReference, LabelSelectorRequirement, Metadata, NamedResourceReference, Toleration,
    },
    schema::{Lazy, List, Map, Opaque, Skipped, Text, shape::shapes},
};

shapes! {
    struct Shoot {
        /// The API group and version.
        api_version: Skipped,
        /// The kind.
        kind: Skipped,
        metadata: Metadata,
        /// The cluster that is wanted.
        spec: ShootSpec = zero,
        /// What controllers report.
        status: Lazy<Status>,
    }

    struct ShootSpec {
        /// Add-ons for evaluation clusters. Deprecated, and refused from Kubernetes 1.35.
        addons: Addons,
        /// Deprecated, and refused from Kubernetes 1.34: use `cloudProfile`.
        cloud_profile_name: Text,
        /// The cluster's domain and DNS providers.
        dns: Dns,
        /// Gardener extensions to turn on or off.
        extensions: List<Extension>,
        /// Whether and when the cluster sleeps.
        hibernation: Hibernation,
        /// The Kubernetes version and the settings of its components.
        kubernetes: Kubernetes = zero,
        /// The network plugin and address ranges.
        networking: Networking,
        /// When and what Gardener may update.
        maintenance: Maintenance,
        /// Monitoring of the control plane.
        monitoring: Monitoring,
        /// The infrastructure provider and the worker pools.
        provider: Provider = zero,
        /// `evaluation` (the default), `testing`, `development` or `production`; in `garden` also
        /// `infrastructure`.
        purpose: Text,
        /// The provider's region. Required, and cannot be changed.
        region: Text = zero,
        /// Deprecated, and refused from Kubernetes 1.34: use `credentialsBindingName`.
        secret_binding_name: Text,
        /// The seed that runs the control plane.
        seed_name: Text,
        /// Limits the seeds that may be chosen.
        seed_selector: SeedSelector,
        /// Secrets and other objects that extensions refer to by name.
        resources: List<NamedResourceReference>,
        /// The seed taints that this Shoot tolerates.
        tolerations: List<Toleration>,
        /// The ExposureClass for the API server.
        exposure_class_name: Text,
        /// Settings of the components in `kube-system`.
        system_components: SystemComponents,
        /// Availability and placement of the control plane.
        control_plane: ControlPlane,
        /// The scheduler that picks the seed. Defaults to `default-scheduler` and cannot be changed.
        scheduler_name: Text,
        /// The profile that lists the offered versions and machines. Required.
        cloud_profile: CloudProfileReference,
        /// The binding to the provider's credentials. Required with workers.
        credentials_binding_name: Text,
        /// Limits on who may operate the cluster.
        access_restrictions: List<AccessRestrictionWithOptions>,
    }

    struct Addons {
        /// The Kubernetes dashboard.
        kubernetes_dashboard: KubernetesDashboard,
        /// The nginx ingress controller.
        nginx_ingress: NginxIngress,
    }

    struct KubernetesDashboard {
        /// Turns it on.
        enabled: bool = zero,
        /// Only `token`.
        authentication_mode: Text,
    }

    struct NginxIngress {
        /// Turns it on.
        enabled: bool = zero,
        /// The CIDRs that may reach the load balancer.
        load_balancer_source_ranges: List<Text>,
        /// Entries for nginx's ConfigMap.
        config: Map<Text>,
        /// `Cluster` (the default) or `Local`.
        external_traffic_policy: Text,
    }

    struct Dns {
        /// The API server is reached at `api.<domain>`. It cannot be changed once set.
        domain: Text,
        /// The DNS providers.
        providers: List<DnsProvider>,
    }

    struct DnsProvider {
        /// Deprecated: the domains that the provider manages.
        domains: DnsIncludeExclude,
        /// Whether it serves the Shoot's own domain. At most one does.
        primary: bool,
        /// Deprecated, and refused from Kubernetes 1.35: use `credentialsRef`.
        secret_name: Text,
        /// The provider, such as `aws-route53`, or `unmanaged`.
        r#type: Text,
        /// Deprecated: the hosted zones that the provider manages.
        zones: DnsIncludeExclude,
        /// The object that holds the credentials.
        credentials_ref: CrossVersionObjectReference,
    }

    struct DnsIncludeExclude {
        /// What is included.
        include: List<Text>,
        /// What is excluded.
        exclude: List<Text>,
    }

    struct Extension {
        /// The extension's name.
        r#type: Text = zero,
        /// Settings that only the responsible extension reads.
        provider_config: Opaque,
        /// Turns it off.
        disabled: bool,
    }

    struct Hibernation {
        /// Whether the cluster should sleep now.
        enabled: bool,
        /// Times to sleep and to wake.
        schedules: List<HibernationSchedule>,
    }

    struct HibernationSchedule {
        /// When to sleep, as a cron expression.
        start: Text,
        /// When to wake, as a cron expression.
        end: Text,
        /// The time zone, such as `Europe/Berlin`.
        location: Text,
    }

    struct Networking {
        /// The network plugin, such as `calico`. Required with workers, and cannot be changed.
        r#type: Text,
        /// Settings that only the responsible extension reads.
        provider_config: Opaque,
        /// The CIDR of pods. It cannot be changed once set.
        pods: Text,
        /// The CIDR of nodes.
        nodes: Text,
        /// The CIDR of Services. It cannot be changed once set.
        services: Text,
        /// `IPv4` (the default), `IPv6`, or both.
        ip_families: List<Text>,
    }

    struct Maintenance {
        /// What is updated without being asked.
        auto_update: MaintenanceAutoUpdate,
        /// The daily window, from 30m to 6h long. Defaults to an hour chosen from the Shoot's name.
        time_window: MaintenanceTimeWindow,
        /// Rolls out changes of the spec only in the window.
        confine_spec_update_rollout: bool,
        /// What is rotated in the window.
        auto_rotation: MaintenanceAutoRotation,
    }

    struct MaintenanceAutoUpdate {
        /// Updates the Kubernetes patch version.
        kubernetes_version: bool = zero,
        /// Updates the machine images.
        machine_image_version: bool,
    }

    struct MaintenanceTimeWindow {
        /// The start, as `HHMMSS+HHMM`.
        begin: Text = zero,
        /// The end, as `HHMMSS+HHMM`.
        end: Text = zero,
    }

    struct MaintenanceAutoRotation {
        /// Credentials to rotate.
        credentials: MaintenanceCredentialsAutoRotation,
    }

    struct MaintenanceCredentialsAutoRotation {
        /// The monitoring passwords.
        observability: MaintenanceRotationConfig,
        /// The nodes' SSH keys.
        ssh_keypair: MaintenanceRotationConfig,
        /// The key that encrypts resources in etcd.
        etcd_encryption_key: MaintenanceRotationConfig,
    }

    struct MaintenanceRotationConfig {
        /// From 30m to 2160h, or `0s` for never. Defaults to 168h.
        rotation_period: Duration,
    }

    struct Monitoring {
        /// Where alerts go.
        alerting: Alerting,
    }

    struct Alerting {
        /// Email addresses.
        email_receivers: List<Text>,
    }

    struct Provider {
        /// The provider, such as `aws` or `local`. Required, and cannot be changed.
        r#type: Text = zero,
        /// The provider's settings for the control plane.
        control_plane_config: Opaque,
        /// The provider's settings for networks and zones.
        infrastructure_config: Opaque,
        /// The worker pools. Without any, the cluster is only a control plane.
        workers: List<Worker>,
        /// Settings for all pools.
        workers_settings: WorkersSettings,
    }

    struct WorkersSettings {
        /// SSH access to the nodes.
        ssh_access: SshAccess,
    }

    struct SshAccess {
        /// Turns it on.
        enabled: bool = zero,
    }

    struct SeedSelector {
        /// Labels that must all match.
        match_labels: Map<Text>,
        /// Conditions on labels that must all hold.
        match_expressions: List<LabelSelectorRequirement>,
        /// The providers that the seed may run on.
        provider_types: List<Text>,
    }

    struct SystemComponents {
        /// The cluster's DNS server.
        core_dns as "coreDNS": CoreDns,
        /// A DNS cache on each node.
        node_local_dns as "nodeLocalDNS": NodeLocalDns,
    }

    struct CoreDns {
        /// How CoreDNS is scaled.
        autoscaling: CoreDnsAutoscaling,
        /// Shortens lookups along the search path.
        rewriting: CoreDnsRewriting,
    }

    struct CoreDnsAutoscaling {
        /// `horizontal` (the default) or `cluster-proportional`.
        mode: Text = zero,
    }

    struct CoreDnsRewriting {
        /// Domain suffixes that are taken to be complete.
        common_suffixes: List<Text>,
    }

    struct NodeLocalDns {
        /// Turns it on.
        enabled: bool = zero,
        /// Uses TCP towards CoreDNS.
        force_tcp_to_cluster_dns as "forceTCPToClusterDNS": bool,
        /// Uses TCP towards outside servers.
        force_tcp_to_upstream_dns as "forceTCPToUpstreamDNS": bool,
        /// Sends all queries through CoreDNS.
        disable_forward_to_upstream_dns as "disableForwardToUpstreamDNS": bool,
    }

    struct ControlPlane {
        /// Runs the control plane with several replicas.
        high_availability: HighAvailability,
        /// The seed's zones for the control plane: three for tolerance `zone`, otherwise one.
        zones: List<Text>,
    }

    struct HighAvailability {
        /// The kind of failure to survive.
        failure_tolerance: FailureTolerance = zero,
    }

    struct FailureTolerance {
        /// `node` or `zone`.
        r#type: Text = zero,
    }

    struct CloudProfileReference {
        /// `CloudProfile` or `NamespacedCloudProfile`.
        kind: Text = zero,
        /// The name.
        name: Text = zero,
    }

    struct AccessRestrictionWithOptions {
        /// The name.
        name: Text = zero,
        /// Options of the restriction.
        options: Map<Text>,
    }
}

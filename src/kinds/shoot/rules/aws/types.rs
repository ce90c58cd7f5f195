//! The AWS provider's configurations, which it decodes strictly.

use crate::rules::{List, Map, Skipped, shape::shapes};

shapes! {
    struct InfrastructureConfig: Refused {
        api_version: String,
        kind: String,
        enable_ecr_access as "enableECRAccess": bool,
        enable_dedicated_tenancy_for_vpc as "enableDedicatedTenancyForVPC": bool,
        enable_mtu_customizer as "enableMTUCustomizer": bool,
        dual_stack: DualStack,
        ignore_tags: IgnoreTags,
        elastic_file_system: ElasticFileSystem,
        networks: Networks,
    }

    struct DualStack: Refused {
        enabled: bool,
    }

    struct IgnoreTags: Refused {
        keys: List<String>,
        key_prefixes: List<String>,
    }

    struct ElasticFileSystem: Refused {
        enabled: bool = zero,
        id: String,
    }

    struct Networks: Refused {
        nodes_security_group_id as "nodesSecurityGroupID": String,
        vpc: Vpc,
        zones: List<Zone>,
    }

    struct Vpc: Refused {
        id: String,
        cidr: String,
        gateway_endpoints: List<String>,
        ipv6_ipam_pool: IpamPool,
    }

    struct IpamPool: Refused {
        id: String,
        cidr_block: String,
    }

    struct Zone: Refused {
        name: String,
        workers: String,
        public: String,
        internal: String,
        workers_subnet_id as "workersSubnetID": String,
        public_subnet_id as "publicSubnetID": String,
        internal_subnet_id as "internalSubnetID": String,
        elastic_ip_allocation_id as "elasticIPAllocationID": String,
    }

    struct ControlPlaneConfig: Refused {
        api_version: String,
        kind: String,
        cloud_controller_manager: CloudControllerManager,
        load_balancer_controller: LoadBalancerController,
        ipam_controller: Skipped,
        storage: Storage,
    }

    struct CloudControllerManager: Refused {
        feature_gates: Map<bool>,
        use_custom_route_controller: bool,
    }

    struct LoadBalancerController: Refused {
        enabled: bool,
        ingress_class_name: String,
    }

    struct Storage: Refused {
        managed_default_class: bool,
    }
}

//! The AWS provider's configurations, which it decodes strictly.

use crate::schema::{List, Map, Text, shape::shapes};

shapes! {
    struct InfrastructureConfig: Refused {
        api_version: Text,
        kind: Text,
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
        keys: List<Text>,
        key_prefixes: List<Text>,
    }

    struct ElasticFileSystem: Refused {
        enabled: bool = zero,
        id: Text,
    }

    struct Networks: Refused {
        nodes_security_group_id as "nodesSecurityGroupID": Text,
        vpc: Vpc,
        zones: List<Zone>,
    }

    struct Vpc: Refused {
        id: Text,
        cidr: Text,
        gateway_endpoints: List<Text>,
        ipv6_ipam_pool: IpamPool,
    }

    struct IpamPool: Refused {
        id: Text,
        cidr_block: Text,
    }

    struct Zone: Refused {
        name: Text,
        workers: Text,
        public: Text,
        internal: Text,
        workers_subnet_id as "workersSubnetID": Text,
        public_subnet_id as "publicSubnetID": Text,
        internal_subnet_id as "internalSubnetID": Text,
        elastic_ip_allocation_id as "elasticIPAllocationID": Text,
    }

    struct ControlPlaneConfig: Refused {
        api_version: Text,
        kind: Text,
        cloud_controller_manager: CloudControllerManager,
        load_balancer_controller: LoadBalancerController,
        storage: Storage,
    }

    struct CloudControllerManager: Refused {
        feature_gates: Map<bool>,
        use_custom_route_controller: bool,
    }

    struct LoadBalancerController: Refused {
        enabled: bool,
        ingress_class_name: Text,
    }

    struct Storage: Refused {
        managed_default_class: bool,
    }
}

//! The fields of Gardener's Project.

use crate::{
    builtin::common::{Condition, LabelSelector, Metadata, Toleration},
    schema::{Lazy, List, Skipped, Text, shape::shapes},
};

shapes! {
    struct Project {
        /// The API group and version.
        api_version: Skipped,
        /// The kind.
        kind: Skipped,
        metadata: Metadata,
        /// The namespace, and who works in it.
        spec: ProjectSpec = zero,
        /// What controllers report.
        status: Lazy<Status>,
    }

    struct Status: Kept {
        /// `CompanionsReady` is Trellis's: it is `True` when all companions exist as derived.
        conditions: List<Condition>,
        /// The generation that this status describes.
        observed_generation: i64,
        /// `Pending`, `Ready`, `Failed` or `Terminating`.
        phase: Text,
    }

    struct ProjectSpec {
        /// Who created the Project. It cannot be changed.
        created_by: RbacSubject,
        /// What the Project is about.
        description: Text,
        /// Who owns the Project. It can be replaced but not removed.
        owner: RbacSubject,
        /// What the Project is used for.
        purpose: Text,
        /// The people and accounts that work in the Project.
        members: List<ProjectMember>,
        /// The Project's namespace: `garden`, or a name that starts with `garden-`. Defaults to
        /// `garden-<name>` and cannot be changed.
        namespace: Text,
        /// The seed taints that the Project's Shoots tolerate.
        tolerations: ProjectTolerations,
        /// Resources whose deletion a second person must confirm.
        dual_approval_for_deletion: List<DualApprovalForDeletion>,
    }

    struct RbacSubject {
        /// `User`, `Group` or `ServiceAccount`.
        kind: Text = zero,
        /// `rbac.authorization.k8s.io`, or empty for a ServiceAccount.
        api_group: Text = zero,
        /// The name of the user, group or account.
        name: Text = zero,
        /// The namespace of a ServiceAccount.
        namespace: Text = zero,
    }

    struct ProjectMember {
        /// `User`, `Group` or `ServiceAccount`.
        kind: Text = zero,
        /// `rbac.authorization.k8s.io`, or empty for a ServiceAccount.
        api_group: Text = zero,
        /// The name of the user, group or account.
        name: Text = zero,
        /// The namespace of a ServiceAccount.
        namespace: Text = zero,
        /// `owner`, `admin`, `viewer`, `uam`, `serviceaccountmanager` or `extension:<name>`. Defaults to
        /// `viewer`.
        role: Text = zero,
        /// Further roles.
        roles: List<Text>,
    }

    struct ProjectTolerations {
        /// Tolerations for Shoots that give none. The whitelist must cover them.
        defaults: List<Toleration>,
        /// Tolerations that Shoots may use.
        whitelist: List<Toleration>,
    }

    struct DualApprovalForDeletion {
        /// Only `shoots`.
        resource: Text = zero,
        /// Which of them, by label.
        selector: LabelSelector = zero,
        /// Whether service accounts need the second approval too.
        include_service_accounts: bool,
    }
}

//! Types that several kinds use.

use crate::rules::{List, Map, Skipped, shape::shapes};

shapes! {
    struct Metadata {
        name: String = zero,
        generate_name: String = zero,
        namespace: String = zero,
        uid: String = zero,
        resource_version: String = zero,
        creation_timestamp: String,
        deletion_timestamp: String,
        labels: Map<String>,
        annotations: Map<String>,
        finalizers: List<String>,
        deletion_grace_period_seconds: Skipped,
        generation: Skipped,
        managed_fields: Skipped,
        owner_references: Skipped,
        self_link: Skipped,
    }

    struct Condition: Kept {
        /// What the condition is about.
        r#type: String,
        /// `True`, `False` or `Unknown`.
        status: String,
        /// The cause, in one word.
        reason: String,
        /// The cause, for people.
        message: String,
        /// When `status` last changed.
        last_transition_time: String,
        /// When the condition was last written.
        last_update_time: String,
        /// The generation that the condition describes.
        observed_generation: i64,
    }

    struct LastOperation: Kept {
        /// `Create`, `Reconcile`, `Delete`, `Migrate` or `Restore`.
        r#type: String,
        /// Such as `Processing`, `Succeeded` or `Error`.
        state: String,
        /// In percent.
        progress: i32,
        /// What happened, for people.
        description: String,
        /// When this was last written.
        last_update_time: String,
    }

    struct LastError: Kept {
        /// What went wrong, for people.
        description: String,
        /// Gardener's error codes.
        codes: List<String>,
        /// The task that failed.
        task_id as "taskID": String,
        /// When this was last written.
        last_update_time: String,
    }

    struct Toleration {
        /// The key.
        key: String = zero,
        /// The value.
        value: String,
    }

    struct LabelSelector {
        /// Labels that must all match.
        match_labels: Map<String>,
        /// Conditions on labels that must all hold.
        match_expressions: List<LabelSelectorRequirement>,
    }

    struct LabelSelectorRequirement {
        /// The key.
        key: String = zero,
        /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
        operator: String = zero,
        /// The values for `In` and `NotIn`.
        values: List<String>,
    }

    struct NamedResourceReference {
        /// The name that extensions use.
        name: String = zero,
        /// The object, in the same namespace.
        resource_ref: CrossVersionObjectReference = zero,
    }

    struct CrossVersionObjectReference {
        /// The kind.
        kind: String = zero,
        /// The name.
        name: String = zero,
        /// The API group and version.
        api_version: String = zero,
    }

    struct ObjectReference {
        /// The kind.
        kind: String = zero,
        /// The namespace.
        namespace: String = zero,
        /// The name.
        name: String = zero,
        /// The UID.
        uid: String = zero,
        /// The API group and version.
        api_version: String = zero,
        /// The resource version.
        resource_version: String = zero,
        /// A part of the object.
        field_path: String = zero,
    }
}

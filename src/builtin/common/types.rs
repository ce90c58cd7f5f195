//! Types that several kinds use.

use crate::schema::{List, Map, Skipped, Text, shape::shapes};

shapes! {
    struct Metadata {
        name: Text = zero,
        generate_name: Text = zero,
        namespace: Text = zero,
        uid: Text = zero,
        resource_version: Text = zero,
        creation_timestamp: Text,
        deletion_timestamp: Text,
        labels: Map<Text>,
        annotations: Map<Text>,
        finalizers: List<Text>,
        deletion_grace_period_seconds: Skipped,
        generation: Skipped,
        managed_fields: Skipped,
        owner_references: Skipped,
        self_link: Skipped,
    }

    struct Condition: Kept {
        /// What the condition is about.
        r#type: Text,
        /// `True`, `False` or `Unknown`.
        status: Text,
        /// The cause, in one word.
        reason: Text,
        /// The cause, for people.
        message: Text,
        /// When `status` last changed.
        last_transition_time: Text,
        /// When the condition was last written.
        last_update_time: Text,
        /// The generation that the condition describes.
        observed_generation: i64,
    }

    struct LastOperation: Kept {
        /// `Create`, `Reconcile`, `Delete`, `Migrate` or `Restore`.
        r#type: Text,
        /// Such as `Processing`, `Succeeded` or `Error`.
        state: Text,
        /// In percent.
        progress: i32,
        /// What happened, for people.
        description: Text,
        /// When this was last written.
        last_update_time: Text,
    }

    struct LastError: Kept {
        /// What went wrong, for people.
        description: Text,
        /// Gardener's error codes.
        codes: List<Text>,
        /// The task that failed.
        task_id as "taskID": Text,
        /// When this was last written.
        last_update_time: Text,
    }

    struct Toleration {
        /// The key.
        key: Text = zero,
        /// The value.
        value: Text,
    }

    struct LabelSelector {
        /// Labels that must all match.
        match_labels: Map<Text>,
        /// Conditions on labels that must all hold.
        match_expressions: List<LabelSelectorRequirement>,
    }

    struct LabelSelectorRequirement {
        /// The key.
        key: Text = zero,
        /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
        operator: Text = zero,
        /// The values for `In` and `NotIn`.
        values: List<Text>,
    }

    struct NamedResourceReference {
        /// The name that extensions use.
        name: Text = zero,
        /// The object, in the same namespace.
        resource_ref: CrossVersionObjectReference = zero,
    }

    struct CrossVersionObjectReference {
        /// The kind.
        kind: Text = zero,
        /// The name.
        name: Text = zero,
        /// The API group and version.
        api_version: Text = zero,
    }

    struct ObjectReference {
        /// The kind.
        kind: Text = zero,
        /// The namespace.
        namespace: Text = zero,
        /// The name.
        name: Text = zero,
        /// The UID.
        uid: Text = zero,
        /// The API group and version.
        api_version: Text = zero,
        /// The resource version.
        resource_version: Text = zero,
        /// A part of the object.
        field_path: Text = zero,
    }
}

//! What Trellis writes into the status, and what the update rules read there.

use crate::{
    builtin::common::{Condition, LastError, LastOperation},
    schema::{List, Text, shape::shapes},
};

shapes! {
    struct Status: Kept {
        /// `CompanionsReady` is Trellis's: it is `True` when all companions exist as derived.
        conditions: List<Condition>,
        /// What may be done with the cluster at present. A Gardener writes them.
        constraints: List<Condition>,
        /// The generation that this status describes.
        observed_generation: i64,
        /// The UID that the Shoot had when it was first stored.
        uid: Text,
        /// The name of the control-plane namespace.
        technical_id as "technicalID": Text,
        /// The cluster's identity. It never changes.
        cluster_identity: Text,
        /// Whether the cluster sleeps. A Gardener writes it.
        hibernated: bool,
        /// The latest operation. A Gardener writes it.
        last_operation: LastOperation,
        /// The latest errors. A Gardener writes them.
        last_errors: List<LastError>,
        /// Rotation and encryption. A Gardener writes it.
        credentials: Credentials,
        /// In-place updates. A Gardener writes it.
        in_place_updates: InPlaceUpdates,
    }

    struct Credentials: Kept {
        /// The state of each rotation.
        rotation: Rotations,
        /// What is encrypted in etcd now.
        encryption_at_rest: EncryptionAtRest,
    }

    struct Rotations: Kept {
        /// Of the certificate authorities.
        certificate_authorities: Rotation,
        /// Of the key that signs service account tokens.
        service_account_key: Rotation,
        /// Of the key that encrypts resources in etcd.
        etcd_encryption_key: Rotation,
    }

    struct Rotation: Kept {
        /// Such as `Preparing`, `Prepared`, `Completing` or `Completed`.
        phase: Text,
    }

    struct EncryptionAtRest: Kept {
        /// The encrypted resources besides Secrets.
        resources: List<Text>,
        /// The cipher.
        provider: ActiveCipher,
    }

    struct ActiveCipher: Kept {
        /// The cipher's name.
        r#type: Text,
    }

    struct InPlaceUpdates: Kept {
        /// The pools that wait for an update.
        pending_worker_updates: PendingWorkerUpdates,
    }

    struct PendingWorkerUpdates: Kept {
        /// Those that are updated without being asked.
        auto_in_place_update: List<Text>,
        /// Those that wait to be told.
        manual_in_place_update: List<Text>,
    }
}

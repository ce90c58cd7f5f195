use super::*;

#[test]
fn gardener_project() {
    Trial::of(PROJECT).table(
        "metadata",
        &[
            ("name: eleven-long", "name TooLong"),
            ("name: a--b, namespace: x", "name Invalid, namespace Forbidden"),
            ("name: a.b", "name Invalid"),
        ],
    );
    Trial::of(PROJECT).with("metadata: {name: a.b}, spec: {namespace: garden-ab}").assert("", "");
    Trial::of(PROJECT).table("spec", &[
        ("namespace: dev, purpose: ''", "namespace Invalid, purpose Required"),
        ("namespace: gardener-system-public, purpose: ''", "namespace Invalid"),
        ("description: 'Größe 3: a/b', purpose: 'a²'", "purpose Forbidden"),
        ("owner: {kind: Robot}", "owner.kind NotSupported, owner.name Required"),
        ("createdBy: {kind: User, name: a, namespace: b}", "createdBy.apiGroup NotSupported, createdBy.namespace Forbidden"),
        ("members: [{kind: ServiceAccount, name: A}]", "members[0].name Invalid, members[0].namespace Required"),
        ("members: [{kind: User, name: 'system:serviceaccount:a', role: x}]", "members[0].name Invalid"),
        ("members: [{kind: User, name: 'system:serviceaccount:a:b'}, {kind: ServiceAccount, namespace: a, name: b}]", "members[1] Duplicate"),
        ("members: [{kind: User, name: a, role: uam, roles: [uam, admin, admin, 'extension:..']}]", "members[0].roles[2] Duplicate, members[0].roles[3] Invalid"),
        ("members: [{kind: User, name: a, roles: [owner]}, {kind: Group, name: a, role: owner}]", "members[1].role Forbidden"),
        ("tolerations: {defaults: [{key: a, value: b}, {key: c}], whitelist: [{key: a}, {key: c, value: d}]}", "tolerations.defaults[1] Forbidden"),
        ("dualApprovalForDeletion: [{resource: shoots}, {resource: shoots}, {resource: pods}]", "dualApprovalForDeletion[1].resource Duplicate, dualApprovalForDeletion[2].resource NotSupported"),
    ]);
}

#[test]
fn gardener_project_update() {
    let people =
        "owner: {kind: User, name: a}, createdBy: {kind: User, name: a, apiGroup: rbac.authorization.k8s.io}";
    Trial::of(PROJECT).at("spec", people).stored().table(
        "spec",
        &[
            ("owner: {name: b}", ""),
            (
                "owner: null, createdBy: {name: b}, namespace: garden-x",
                "createdBy Invalid, namespace Invalid",
            ),
        ],
    );
}

#[test]
fn kubexcloud_project() {
    Trial::of(KUBEXCLOUD).with("spec: {}").assert("", "");
    Trial::of(KUBEXCLOUD).table(
        "metadata",
        &[
            (&format!("name: {}", "a".repeat(54)), ""),
            (&format!("name: {}", "a".repeat(55)), "name Invalid"),
            ("name: a.b", "name Invalid"),
            ("name: null", "name Required"),
            ("name: null, generateName: a-", ""),
        ],
    );
}

#[test]
fn infrastructure() {
    let base = Trial::of(INFRASTRUCTURE);
    base.with("spec: null").assert("spec", "type Required, region Required, secretRef.name Required");
    base.stored()
        .table("spec", &[("type: aws, region: x, secretRef: {name: x}", "type Invalid, region Invalid")]);
    base.with(DELETING).stored().at("spec", "type: aws").assert("", "spec Forbidden");
}

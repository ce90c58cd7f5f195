//! What a tenant can and cannot bring about by editing a declared parent, from the configuration to the plan.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use crate::{
    base::{CONFIG_MAP, NAMESPACE, Object, ObjectRef, SECRET, VOLUME_CLAIM},
    config::Config,
    model::{
        Access, Desired, Inputs, Parent, ParentKey, ParentKind, Question, marks,
        plan::{
            admission::{self, Request},
            prune,
            release::{self, ReleasePlan},
            repair::{self, RepairPlan, Situation, Verified},
        },
        testing::{NOW, annotated, context, summary, with},
    },
};

const HOMES: &str = "parents: {Team.acme.example: {clusterScoped: true, homes: object.spec.homes}}";
const BINDING: &str = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: lead},
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit},
    subjects: [{kind: User, name: lead}]}";
const NOTE: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: '${inputs.table.data}'}";

struct Cluster {
    kind: Arc<ParentKind>,
    parent: Value,
    objects: Vec<Value>,
}

impl Cluster {
    /// `parent` is stored beside `others`, and has all of its companions.
    fn settled(config: &str, parent: Value, others: Vec<Value>) -> Self {
        let (catalog, id) = (Config::parse(config, None).unwrap().catalog(), ObjectRef::of(&parent));
        let kind = catalog.find(id.kind.group(), &id.kind.kind).unwrap().clone();
        let parent = with(parent, json!({"metadata": {"uid": "this"}}));
        let mut cluster = Self { kind, parent, objects: others };
        for companion in cluster.derive().0.companions {
            cluster.objects.push(marks::confirmed(&companion, &cluster.kind, &cluster.parent));
        }
        cluster
    }

    fn edit(&mut self, patch: Value) {
        self.parent = with(self.parent.take(), patch);
    }

    fn derive(&self) -> (Desired, Inputs) {
        let mut inputs = Inputs::at(NOW.parse().unwrap());
        inputs.answer_access(Access::OVERRIDE, false);
        self.objects.iter().for_each(|object| inputs.add(object.clone()));
        loop {
            let desired = self.kind.derive(&self.parent, &context(&inputs));
            let mut open = inputs.take_questions();
            open.extend(desired.ids().into_iter().cloned().map(Question::Object));
            open.retain(|question| !inputs.has_answer(question));
            if open.is_empty() {
                return (desired, inputs);
            }
            for question in open {
                match question {
                    Question::Object(id) => inputs.answer(id, None),
                    Question::Matching(selection) => {
                        let fits = |object: &&Value| object.namespace() == selection.namespace.as_deref();
                        let all = self.objects.iter().filter(fits).cloned().map(Arc::new).collect();
                        inputs.answer_matching(selection, all);
                    }
                    other => panic!("{other:?}"),
                }
            }
        }
    }

    fn plan<T>(&self, plan: impl Fn(&Situation) -> T) -> T {
        let ((desired, inputs), key) = (self.derive(), ParentKey::of(&self.kind, &self.parent));
        let parent = Parent::new(&self.kind, &key, &self.parent, &desired);
        let marked: Vec<_> = self.objects.iter().filter(|found| parent.has_marked(found)).cloned().collect();
        let (context, grace, verified) = (context(&inputs), Duration::ZERO, &Verified::default());
        plan(&Situation { parent, desired: &desired, marked: &marked, context, grace, verified, lost: &[] })
    }

    fn repair(&self) -> RepairPlan {
        self.plan(repair::plan)
    }

    fn revocations(&self) -> String {
        self.plan(|all| {
            summary(&prune::revocations(
                &self.kind,
                all.desired,
                all.marked,
                all.grace,
                all.context.inputs.now,
            ))
        })
    }

    fn admission(&self, before: Option<&Desired>) -> String {
        let request = Request { requester: "tenant", before, handled: &[], new_homes: &[] };
        self.plan(|all| match admission::plan(&all.parent, all.desired, request, &all.context) {
            Ok(plan) => summary(plan.waves.iter().flatten()),
            Err(conflict) => format!("refused: {conflict}"),
        })
    }
}

fn team(spec: Value) -> Value {
    json!({"apiVersion": "acme.example/v1", "kind": "Team", "metadata": {"name": "web"}, "spec": spec})
}

fn homes(names: &[&str]) -> Value {
    json!({"spec": {"homes": names}})
}

fn table() -> Value {
    CONFIG_MAP.object(Some("platform"), "table", json!({"data": {"home": "web"}}))
}

#[test]
fn a_role_never_comes_to_name_someone_elses_namespace() {
    let config = format!(
        "{HOMES}\ncompanions: {{own: {{parent: Team.acme.example, object: {{apiVersion: rbac.authorization.k8s.io/v1,
          kind: ClusterRole, metadata: {{name: web}},
          rules: [{{apiGroups: [''], resources: [namespaces], verbs: [delete], resourceNames: '${{object.spec.homes}}'}}]}}}}}}"
    );
    let theirs = NAMESPACE.object(None, "theirs", json!({}));
    let mut cluster = Cluster::settled(&config, team(json!({"homes": ["dev"]})), vec![theirs]);
    let before = cluster.derive().0;
    cluster.edit(homes(&["dev", "theirs"]));
    assert!(cluster.admission(Some(&before)).starts_with("refused: Namespace theirs exists"));
    assert!(admission::adds_home(&cluster.derive().0, &before) && !admission::adds_home(&before, &before));
    // It was stored all the same, as while Trellis is down.
    assert_eq!(summary(&cluster.repair().steps), "Revoke web");
}

#[test]
fn calling_the_source_namespace_a_home_does_not_empty_it() {
    let config = format!(
        "{HOMES}\ncompanions: {{all: {{parent: Team.acme.example,
          copy: {{apiVersion: v1, kind: ConfigMap, namespace: platform, selector: {{}}}}}}}}"
    );
    let others = vec![table(), NAMESPACE.object(None, "platform", json!({}))];
    let mut cluster = Cluster::settled(&config, team(json!({"homes": ["dev"]})), others);
    cluster.edit(homes(&["dev", "platform"]));
    assert!(cluster.derive().0.gives(&CONFIG_MAP.named(Some("dev"), "table")));
}

#[test]
fn no_wait_that_a_tenant_causes_keeps_a_grant() {
    let input = "inputs: {table: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: '${object.spec.table}'}}";
    let lead = |more: &str| format!("lead: {{parent: Team.acme.example, {more} object: {BINDING}}}");
    for config in [
        format!(
            "parents: {{Team.acme.example: {{clusterScoped: true, homes: inputs.table.data.home}}}}\ncompanions: {{{}}}",
            lead("")
        ),
        format!(
            "{HOMES}\ncompanions: {{note: {{parent: Team.acme.example, keep: true, object: {NOTE}}}, {}}}",
            lead("after: [note],")
        ),
    ] {
        let parent = team(json!({"homes": ["web"], "table": "table"}));
        let mut cluster = Cluster::settled(&format!("{input}\n{config}"), parent, vec![table()]);
        assert_eq!(cluster.revocations(), "");
        cluster.edit(json!({"spec": {"table": "absent"}}));
        assert_eq!(cluster.revocations(), "Revoke lead", "{config}");
    }
}

#[test]
fn a_dropped_home_loses_its_grants_while_their_definition_waits() {
    let config = format!(
        "{HOMES}\ninputs: {{table: {{apiVersion: v1, kind: ConfigMap, namespace: platform, name: table}}}}
companions: {{lead: {{parent: Team.acme.example, when: size(inputs.table.data) > 0, object: {BINDING}}}}}"
    );
    let mut cluster = Cluster::settled(&config, team(json!({"homes": ["dev", "prod"]})), vec![table()]);
    cluster.objects.remove(0);
    assert_eq!(cluster.revocations(), "");
    cluster.edit(homes(&["prod"]));
    assert_eq!(cluster.revocations(), "Revoke lead");
}

#[test]
fn a_finalizer_on_a_later_object_delays_the_end_of_a_grant_only_for_a_while() {
    let config = format!(
        "{HOMES}\ncompanions: {{lead: {{parent: Team.acme.example, object: {BINDING}}},
          note: {{parent: Team.acme.example, after: [lead], object: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: note}}}}}}}}"
    );
    for (deleted, expected) in [("2026-01-01T11:59:00Z", ""), ("2026-01-01T11:57:00Z", "Revoke lead")] {
        let mut cluster = Cluster::settled(&config, team(json!({"homes": ["dev"]})), Vec::new());
        cluster.objects.last_mut().unwrap()["metadata"]["deletionTimestamp"] = deleted.into();
        let at_once =
            cluster.plan(|all| match release::plan(&all.parent, all.desired, all.marked, &all.context) {
                ReleasePlan::Release(release) => summary(&release.steps),
                waits => panic!("{waits:?}"),
            });
        assert_eq!(at_once, expected);
    }
}

#[test]
fn a_refused_successor_cannot_have_an_earlier_parents_volume_swept() {
    let config = "parents: {Deployment.apps: {}}\ncompanions: {data: {parent: Deployment.apps,
        object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}}}";
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "dev"}});
    let mut cluster = Cluster::settled(config, deployment, Vec::new());
    assert_eq!(ObjectRef::of(&cluster.objects[0]).kind, VOLUME_CLAIM);
    cluster.edit(json!({"metadata": {"uid": "successor"}}));
    assert_eq!(cluster.admission(None), "Patch data");
}

#[test]
fn a_namespace_that_is_created_paused_gets_its_companions_before_the_gate_opens() {
    let config = "companions: {note: {parent: Namespace, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}}}";
    let paused = NAMESPACE.object(None, "dev", annotated(marks::PAUSED, "true"));
    let mut cluster = Cluster::settled(config, paused, Vec::new());
    cluster.objects.clear();
    assert_eq!(summary(&cluster.repair().steps), "");
    cluster.edit(json!({"metadata": {"labels": {marks::PREPARING: "true"}}}));
    let plan = cluster.repair();
    assert_eq!((summary(&plan.steps).as_str(), plan.parent_patch), ("Create note", None));
}

#[test]
fn no_selection_has_trellis_own_authority() {
    let config = "inputs: {all: {apiVersion: v1, kind: Secret, namespace: trellis-system, selector: {}}}
companions: {note: {parent: Namespace, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: note},
    data: {names: \"${inputs.all.map(one, one.metadata.name).join(',')}\"}}}}";
    let secrets = ["mirror", "trellis-ca"].map(|name| SECRET.object(Some("trellis-system"), name, json!({})));
    let cluster = Cluster::settled(config, NAMESPACE.object(None, "dev", json!({})), secrets.into());
    assert_eq!(cluster.objects.last().unwrap()["data"]["names"], "mirror");
}

#[test]
fn a_named_source_that_loses_its_label_loses_its_copies() {
    let config = "companions: {table: {parent: Namespace,
        copy: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: table, selector: {matchLabels: {share: it}}}}}";
    let shared = with(table(), json!({"metadata": {"labels": {"share": "it"}}}));
    let mut cluster = Cluster::settled(config, NAMESPACE.object(None, "dev", json!({})), vec![shared]);
    cluster.objects[0] = table();
    assert_eq!(summary(&cluster.repair().pruning.steps), "Delete table");
}

#[test]
fn a_job_that_expires_is_written_once_however_its_spec_is_computed() {
    let config = format!(
        "{HOMES}\ncompanions: {{job: {{parent: Team.acme.example, checkSchema: false,
          object: {{apiVersion: batch/v1, kind: Job, metadata: {{name: job}}, spec: '${{object.spec.job}}'}}}}}}"
    );
    for (job, is_once) in [(json!({"ttlSecondsAfterFinished": 0}), true), (json!({"suspend": true}), false)] {
        let cluster = Cluster::settled(&config, team(json!({"homes": ["dev"], "job": job})), Vec::new());
        assert_eq!(cluster.derive().0.companions.last().unwrap().is_once, is_once);
    }
}
